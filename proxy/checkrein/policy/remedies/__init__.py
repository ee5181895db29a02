"""From a verdict that someone thinks wrong to the edit of the policy file that would change it."""
