# For keys with no team: the proxy takes its limits from this file, and the sidecar its rules. Both follow edits.
version: 1
include: [pack:starter]
