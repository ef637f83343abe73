package files

import (
	"testing"

	"github.com/dshfs/dshfs/agent/tool"
)

// command stands in for a shell command that saves the file f.
func (s session) command(saves string) {
	call := &tool.Call{ID: "1", Subject: tool.Subject{Command: "sed"}, Policy: s.policy}
	finish := s.AroundCall(call)
	s.save(saves)
	var result tool.Result
	finish(&result)
	_, err := s.Log.Append(result.Notes...)
	s.check(err)
	s.reply()
}

func TestCommandsChangePermitsAnEditButNoWholeWrite(t *testing.T) {
	s := afterReading(t, "a\n")
	s.command("a\nb\n")
	s.expect(s.use("edit", replacing("a", "new")), "updated")
	s.expect(s.use("write", args{"content": "new\n"}), "FS_STALE_VERSION")
}

func TestCommandDoesNotCoverAnEarlierChange(t *testing.T) {
	s := afterReading(t, "a\n")
	s.save("a\nby hand\n")
	s.command("a\nby hand\nb\n")
	s.expect(s.use("edit", replacing("b\n", "new")), "FS_STALE_VERSION")
}
