package shell

import (
	"testing"

	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
)

func TestDenialBehindAPipe(t *testing.T) {
	for output, want := range map[string]bool{
		"touch: cannot touch '/x': Permission denied\n":         true,
		"Caused by:\n  Permission denied (os error 13)\n":       true,
		"OSError: [Errno 30] Read-only file system: '/x'":       true,
		"EACCES: permission denied, mkdir '/x'":                 true,
		"java.io.FileNotFoundException: /x (Permission denied)": true,
		"java.nio.file.AccessDeniedException: /x":               true,
		`	return errors.New("permission denied")`:               false,
		"It prints permission denied if the user is unknown":    false,
	} {
		report := Report{Stdout: Output{Text: output}, ExitCode: new(0)}
		if got := denial(report, sandbox.WorkspaceWrite); (got != nil) != want || denial(report, sandbox.FullAccess) != nil {
			t.Errorf("%q gave %q", output, got)
		}
	}
}
