"""Conversation flows: state machines that choose the agent's task."""
