package main

// isTyped is false, since Windows does not tell a typed command from one in a script, which must not stop to ask.
func isTyped() bool { return false }
