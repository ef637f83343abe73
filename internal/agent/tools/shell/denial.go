package shell

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
)

var refusals = []string{"permission denied", "operation not permitted", "read-only file system", "accessdeniedexception"}

// reportsRefusal is the shape of an error message, as opposed to source code that a command has printed.
var reportsRefusal = regexp.MustCompile(`(?m)(^ *|[:\]] |\(|\.)(` + strings.Join(refusals, "|") + `)($|[:,)]| \(| @)`)

// denial is a guess: the kernel does not say which refusals were the sandbox's. Exit status 0 proves nothing, as in
// `make 2>&1 | tail`.
func denial(r Report, mode sandbox.Mode) []string {
	said := strings.ToLower(r.Stderr.Text + "\n" + r.Stdout.Text)
	mentioned := slices.ContainsFunc(refusals, func(words string) bool { return strings.Contains(said, words) })
	if mode == sandbox.FullAccess || !mentioned || !r.failed() && !reportsRefusal.MatchString(said) {
		return nil
	}
	rule := "it lets nothing be written"
	if mode == sandbox.WorkspaceWrite {
		rule = "it keeps writes to the working directory and temporary folders, and hides credentials"
	}
	return []string{fmt.Sprintf("the %s sandbox may have denied this: %s", mode, rule)}
}
