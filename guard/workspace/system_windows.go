package workspace

// Nothing is ever mounted here.

const noFollow = 0

func attribute(_, _ string) string { return "" }
func isFUSE(string) bool           { return false }
