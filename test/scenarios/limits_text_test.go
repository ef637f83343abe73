//go:build linux

package scenarios

import (
	"errors"
	"os"
	"testing"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/text"
)

func TestTextOverItsLimitIsRefusedByItsSize(t *testing.T) {
	t.Parallel()
	w := capped(t, files{"f": "one\n"})
	check(t, os.Truncate(w.Path("f"), text.MaxText+1))
	service, err := text.Open(w.Dir, "A")
	check(t, err)
	defer service.Close()
	_, readErr := service.Read(t.Context(), "f")
	_, editErr := service.Edit(t.Context(), "f", text.Edit{Old: "one", New: "two"}, guard.Overwrite())
	for _, err := range []error{readErr, editErr} {
		if !errors.Is(err, guard.TooLarge) {
			t.Fatal(err)
		}
		contains(t, err.Error(), "256 MiB")
	}
}
