package view

import "os"

var forwarded = []os.Signal{os.Interrupt}

// fromTerminal is always true: the console tells the command too.
func fromTerminal(os.Signal) bool { return true }

// isPrivate trusts the permissions that the user's own folders hand down.
func isPrivate(string) bool { return true }
