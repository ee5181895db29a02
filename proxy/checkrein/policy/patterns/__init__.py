"""The patterns of a rule, and how they bear on an action.

An allow must *cover* an action: match it however it turns out. A deny need only *touch* it: match one thing that it
names. Where that hangs on something computed, the answer is None, which is a doubt.
"""
