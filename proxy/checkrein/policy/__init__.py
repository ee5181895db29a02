"""Policy files: what they may say, how they are combined, and the verdict that they give on a call."""
