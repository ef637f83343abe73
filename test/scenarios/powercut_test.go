//go:build linux

package scenarios

import (
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// A copy of a disk's image has what a power cut would leave: all that the disk has been given, and nothing that is only cached.
func TestSyncedSaveSurvivesAPowerCut(t *testing.T) {
	t.Parallel()
	need(t, "mkfs.ext4")
	const mount = "dshfs mount $repo; cd $repo; "
	for name, save := range map[string]string{
		"fsync":                  mount + "dd of=d/f conv=fsync status=none <<< new",
		"synchronous writes":     mount + "dd of=d/f oflag=dsync status=none <<< new; dshfs stat d/f",
		"fsync after close":      mount + "echo new > d/f; sync d/f",
		"rename, and its folder": mount + "dd of=d/t conv=fsync status=none <<< new; mv d/t d/f; sync d",
		"write":                  mount + "dshfs write d/f --if-version $(dshfs stat d/f) <<< new",
		"write with no mount":    "dshfs write d/f --if-version $(dshfs stat d/f) <<< new",
		"create with no mount":   "rm -r d; sync -f .; dshfs write d/f --if-absent <<< new",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			contains(t, privateMachine(t, mounttest.Folder(t, nil), `image=$repo/../image
				truncate -s 8M $image; mkfs.ext4 -q $image; mount -o loop,commit=600 $image $repo
				cd $repo; git init -q --template=; mkdir d; echo old > d/f; sync -f .
				`+save+`
				cp $image $image.cut; mount -o loop $image.cut $HOME; cd $HOME
				dshfs mount .; cd $HOME; echo "it has $(cat d/f)"; dshfs log; echo later > d/f; echo "it had $(dshfs show d/f)"`),
				"it has new\n", "it had new\n")
		})
	}
}
