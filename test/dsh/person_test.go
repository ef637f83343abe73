//go:build linux

package dsh_test

import (
	"os"
	"testing"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/config"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

func TestPersonsCommandOnAMountIsTheirs(t *testing.T) {
	u := newUser(t)
	w := u.inRepository(true)
	session, err := app.Start(&app.Launch{
		Selection: config.Selection{Home: u.home}, Dir: u.dir, Actor: "bot", Warn: func(string) {},
		Env: config.Env{"DEEPSEEK_BASE_URL": u.server.URL, "DEEPSEEK_API_KEY": Key, "PATH": os.Getenv("PATH")},
	})
	u.check(err)
	defer session.Close()
	u.check(session.RunCommand(t.Context(), "echo mine > note", nil))
	expect(t, []string{w.Must("dshfs log note")}, `\buser\b`)
}
