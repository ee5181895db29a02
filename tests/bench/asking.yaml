version: 1
default: ask
approvals: {notice: true}
