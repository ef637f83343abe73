package secrets

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// searchTimeout bounds the search of a very large repository. What it has not found by then stays redacted.
const searchTimeout = time.Second

// notCommitted leaves out the texts that a file in HEAD has too. POSTGRES_PASSWORD=postgres in a committed compose
// file is no secret, and redacting it would keep the model from reading or rewriting that file.
func notCommitted(dir string, texts []string) []string {
	if len(texts) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), searchTimeout)
	defer cancel()
	grep := exec.CommandContext(ctx, "git", "grep", "--no-color", "--no-line-number", "--no-column",
		"-IFwoh", "-f", "-", "HEAD", "--", ":/")
	grep.Dir = dir
	grep.Stdin = strings.NewReader(strings.Join(texts, "\n")) // not as arguments, which any user can read
	grep.Env = append(os.Environ(), "GIT_NO_LAZY_FETCH=1")
	output, _ := grep.Output() // it fails if there is no match, or no repository
	found := strings.Split(string(output), "\n")
	return slices.DeleteFunc(texts, func(text string) bool { return slices.Contains(found, text) })
}
