package publish

import "fmt"

// A step names a disk operation. The name starts its error messages, and lets a test fail it through Root.fault.
type step string

// The steps of a publication, in order.
const (
	stepStage    step = "stage"
	stepWrite    step = "write"
	stepSync     step = "sync"
	stepLink     step = "link"
	stepRename   step = "rename"
	stepCleanUp  step = "clean up"
	stepSyncName step = "sync the folder"
)

// run does one step, unless a test has it fail.
func (r *Root) run(name step, do func() error) (err error) {
	if r.fault != nil {
		err = r.fault(name)
	}
	if err == nil {
		err = do()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
