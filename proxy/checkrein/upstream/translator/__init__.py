"""The process in which litellm runs. The proxy never imports this package."""
