"""Converse and ConverseStream, which have one format for all of Bedrock's models."""
