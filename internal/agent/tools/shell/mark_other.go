//go:build !linux

package shell

// mark finds nothing here, so only the command's process group is ended; on Windows, its tree.
type mark struct{}

func newMark() mark           { return mark{} }
func (mark) prefix() string   { return "" }
func (mark) processes() []int { return nil }
