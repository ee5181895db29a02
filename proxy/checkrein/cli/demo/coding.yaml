version: 1
include: pack:coding-agent
record: full
prices: {scripted: {input: 3, output: 15}}
