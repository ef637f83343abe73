//go:build linux

package dsh_test

import (
	"strings"
	"testing"

	"github.com/dshfs/dshfs/internal/agent/core/provider"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

// serveEveryProvider points them all at the user's server.
func (u *user) serveEveryProvider() {
	for _, p := range provider.All {
		u.env = append(u.env, p.Variable+"_BASE_URL="+u.server.URL)
	}
}

func TestNoProvidersKeyReachesACommand(t *testing.T) {
	u := newUser(t)
	u.script(bash("env; cat /proc/$PPID/environ"))
	u.serveEveryProvider()
	u.env = append(u.env, "ANTHROPIC_API_KEY="+Key, "MY_TOKEN=kept",
		"OPENAI_API_KEY=sk-for-another-provider", "COPY=sk-for-another-provider")
	u.configure("- {id: shell, config: {keepEnv: [OPENAI_API_KEY, ANTHROPIC_API_KEY, MY_TOKEN]}}")
	u.dsh("--model", "anthropic/claude-sonnet-5", "task").prints("done", `out, \$0\.0\d+\n`)
	result := u.results()[0]
	expect(t, []string{result, result}, "!_API_KEY|COPY", "MY_TOKEN=kept")
}

func TestKeysAndModelsInTheTerminal(t *testing.T) {
	u := newUser(t)
	w := u.inRepository(false)
	u.script(Say("Claude here."), Say("Gemini here."))
	u.serveEveryProvider()
	u.env = append(u.env, "DEEPSEEK_API_KEY=")
	screen := u.screen(w, "dsh")
	screen.Wait("Which provider?")
	say(screen, "anthropic")
	screen.Wait("Paste your ANTHROPIC_API_KEY")
	say(screen, "sk-mistyped-0123456789")
	screen.Wait("anthropic/claude-")
	say(screen, "hello")
	answered(screen, "invalid x-api-key")

	say(screen, "/key")
	screen.Wait("paste the key")
	screen.Keys("-l", Key)
	screen.Wait(strings.Repeat("•", len(Key)))
	screen.Keys("Enter")
	screen.Wait("Saved ANTHROPIC_API_KEY")
	say(screen, "hello again")
	answered(screen, "Claude here.")
	screen.Wait("· $0.0")

	say(screen, "/model")
	screen.Wait("out for 1M tokens")
	screen.Keys("-l", "gemini")
	screen.Wait("▸ gemini")
	screen.Keys("Enter")
	screen.Wait("paste the key")
	say(screen, Key)
	screen.Wait("gemini/gemini-")
	say(screen, "and you?")
	answered(screen, "Gemini here.")
	expect(t, []string{screen.Text()}, "!sk-")
}
