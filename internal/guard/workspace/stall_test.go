package workspace

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestASlowOperationIsNotCutOff(t *testing.T) {
	answering := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		got, err := unlessStalled(func() []string { return []string{answering} }, func() (string, error) {
			time.Sleep(10 * stallTicks * stallTick)
			return "done", nil
		})
		if got != "done" || err != nil {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
