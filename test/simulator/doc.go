// Package simulator checks the guard's verdicts against generated timelines, in which agents, editors and shells read
// and save one file. The simulator knows which text each writer was really shown, and so which verdict is right.
//
// Start with Timeline.step in timeline.go. A timeline is played in a World, of which there are two:
//
//   - TestPolicy gives the events to the policy alone, with a fake clock. DSHFS_TIMELINES sets how many it plays.
//   - TestMount uses real processes on a mount, and is skipped under -short. DSHFS_MOUNT_TIMELINES sets how many.
//
// A failure prints its seed and the steps that led to it. To play that timeline alone:
//
//	DSHFS_SEED=123 DSHFS_TIMELINES=1 go test -run TestPolicy ./test/simulator
//
// To cover another way of reading or saving, add a ReadMethod or a Route in world.go, let the timeline choose it, and
// carry it out in both worlds (policy_test.go and mount_test.go). A single fixed case belongs in package scenarios,
// whose comment also explains the labels in test names. The tests here have none.
package simulator
