//go:build linux

package scenarios

import "testing"

func TestV1GlanceAndPauseDoNotHideAnOldCopy(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": numberedLines(5)})
	a := w.Agent("A")
	a.Must("sed 's/line 1/mine/' f > ../new; " + pause)
	w.Must("sed -i 4atheirs f")
	a.Refused("head -1 f; " + pause + "; cp ../new f")
	contains(t, w.Read("f"), "theirs")
	contains(t, a.Must("dshfs why"), "user (sed)", "+theirs")
}
