"""turns: everything that people say in a researcher's own chats."""
