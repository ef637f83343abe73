package workspace

import "github.com/dshfs/dshfs/internal/guard/hook"

// RecordChanges is the function of that name in package hook, for the workspace's own actor.
var RecordChanges = define("witness", nil, func(c *Call, r hook.Request) (None, error) {
	return None{}, hook.RecordChanges(c.Guard, c.Writer, r)
})

// CheckScanSize is the function of that name in package hook.
var CheckScanSize = define("witnessable", nil, func(c *Call, _ None) (None, error) {
	return None{}, hook.CheckScanSize(c.Guard)
})
