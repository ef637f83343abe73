package workspace

import (
	"fmt"

	"github.com/dshfs/dshfs/identity"
)

// Me stands for the caller. A model that another program runs is not told its name.
const Me identity.Actor = "me"

// ResolveActor checks the name of an actor that someone asks about, and turns Me into the caller's name.
var ResolveActor = define("whose", everything[identity.Actor], resolveActor)

func resolveActor(c *Call, name identity.Actor) (identity.Actor, error) {
	if !name.IsAgent() || name == c.Writer.Actor() {
		return name, nil
	}
	changed, err := c.Guard.History.Paths(name)
	switch {
	case err != nil || len(changed) > 0: // also for an agent that is really called "me"
		return name, err
	case name == Me:
		return c.Writer.Actor(), nil
	}
	return "", fmt.Errorf("nobody named %q has changed anything here: `dshfs log` shows who has", name)
}
