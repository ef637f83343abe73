//go:build linux

package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

func TestRefusedWriteIsOneRefusalAndIsKept(t *testing.T) {
	t.Parallel()
	for _, size := range []string{"10", "2M"} {
		t.Run(size, func(t *testing.T) {
			t.Parallel()
			w := mounted(t, files{"f": "one\n"})
			equal(t, w.Run(`v=$(dshfs stat f); echo two > f; head -c $1 /dev/urandom > ../new; dshfs write f --if-version $v < ../new`, size).Code, 3)
			w.Has("f", "two\n")
			equal(t, strings.Count(w.Must("dshfs log --json"), `"refuse"`), 1)
			w.Must(`dshfs show "f@$1" | cmp - ../new`, decode[struct{ Conflict string }](t, w.Must("dshfs why --json")).Conflict)
		})
	}
}

func TestWriteRefusesAFileOverItsLimitUnread(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, nil)
	output := w.Must(`truncate -s $((2**30 + 1)) ../big; exec < ../big; dshfs write f --if-absent; echo exit $?; grep pos: /proc/self/fdinfo/0; ! [ -e f ]`)
	contains(t, output, "stdin is over 1 GiB", "exit 1\n", "pos:\t0\n")
}

func TestWriteCountsOnlyWhatIsLeftOfStdin(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, nil)
	w.Must(`truncate -s 2G ../big; echo end >> ../big; { dd bs=1M skip=2048 count=0 && dshfs write f --if-absent; } < ../big`)
	w.Has("f", "end\n")
}

// A save that stays open is published as it stands, but one by dshfs write is promised whole.
func TestWriteThatOutlastsTheHoldIsWhole(t *testing.T) {
	t.Parallel()
	for name, pauses := range map[string]string{"slow": "0.3 0.3 0.3 0.3 0.3", "stalled": "1.2"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := mounted(t, nil)
			output := w.RunIn(w.Home, `truncate -s 200M new; dshfs write "$3" --if-absent < new > /dev/null &
				until readlink /proc/$1/fd/* | grep -q staging || ! kill -0 $!; do :; done
				for pause in $2; do kill -STOP $1; sleep $pause; kill -CONT $1; sleep 0.002; done
				wait $! && cmp "$3" new && echo whole`, fmt.Sprint(w.PID()), pauses, w.Path("f")).Output
			contains(t, output, "whole")
			noRefusals(w)
		})
	}
}
