package shell

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
)

var deniedPhrases = []string{
	"permission denied", "operation not permitted", "read-only file system", "accessdeniedexception",
}

// deniedMessage matches those phrases in the shape of an error message, and not in source code that a command printed.
var deniedMessage = regexp.MustCompile(
	`(?m)(^ *|[:\]] |\(|\.)(` + strings.Join(deniedPhrases, "|") + `)($|[:,)]| \(| @)`)

// denial returns a remark for the model if the sandbox seems to have stopped a command. That is a guess, since the
// kernel does not say which errors were the sandbox's. Even a command with status 0 may have been stopped, as in
// `make 2>&1 | tail`, so its output is searched for an error message.
func denial(r Report, mode sandbox.Mode) []string {
	output := strings.ToLower(r.Stderr.Text + "\n" + r.Stdout.Text)
	mentioned := slices.ContainsFunc(deniedPhrases, func(words string) bool { return strings.Contains(output, words) })
	denied := mentioned && (r.failed() || deniedMessage.MatchString(output))
	if mode == sandbox.FullAccess || !denied {
		return nil
	}
	rule := "it lets nothing be written"
	if mode == sandbox.WorkspaceWrite {
		rule = "it keeps writes to the working directory and temporary folders, and hides credentials"
	}
	return []string{fmt.Sprintf("the %s sandbox may have denied this: %s", mode, rule)}
}
