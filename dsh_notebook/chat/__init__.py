"""The request pipeline and what is built on it: conversations, the store, batches and the agent."""
