package workspace

import "github.com/dshfs/dshfs/internal/guard/hook"

// Witness is hook.Witness, for the workspace's own actor.
var Witness = define("witness", nil, func(c *Call, r hook.Request) (None, error) {
	return None{}, hook.Witness(c.Guard, c.Writer, r)
})

// CheckWitnessable is the function of that name in package hook.
var CheckWitnessable = define("witnessable", nil, func(c *Call, _ None) (None, error) {
	return None{}, hook.CheckWitnessable(c.Guard)
})
