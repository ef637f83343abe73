package publish

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/windows"
)

const everyone = ";;;WD)"

// accessList returns the entries of a file's DACL as text, and whether it is protected.
func accessList(t *testing.T, name string) (entries string, protected bool) {
	t.Helper()
	security, err := windows.GetNamedSecurityInfo(name, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	must(t, err)
	flags, entries, _ := strings.Cut(security.String(), "(")
	return entries, strings.Contains(flags, "P")
}

func setAccessList(t *testing.T, name, entries string) {
	t.Helper()
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	must(t, err)
	security, err := windows.SecurityDescriptorFromString("D:(A;OICI;FA;;;" + user.User.Sid.String() + ")" + entries)
	must(t, err)
	must(t, protect(name, security))
}

func TestTheAccessListComesBeforeTheContentAndStays(t *testing.T) {
	for _, others := range []string{"", "(A;;FR" + everyone} {
		root, _ := scratch(t)
		setAccessList(t, root.Path("staging"), "(A;OICI;FA"+everyone)
		setAccessList(t, root.Path("f"), others)
		want, protectionIsKept := accessList(t, root.Path("f")) // wine does not keep it
		if strings.Contains(want, everyone) != (others != "") {
			t.Fatalf("the test could not set its list: %s", want)
		}
		p, err := Replacement(root, "f", "staging")
		must(t, err)
		defer p.Discard()
		if got, protected := accessList(t, root.Path(p.Name())); got != want || protected != protectionIsKept || p.MustCopy() {
			t.Errorf("the empty staged file has %s, protected %v; want %s", got, protected, want)
		}
		must(t, p.Set([]byte("new")))
		must(t, p.Replace("f"))
		if got, _ := accessList(t, root.Path("f")); got != want {
			t.Errorf("the file has %s, want %s", got, want)
		}
	}
}

func TestAPrivateFolderShutsOthersOut(t *testing.T) {
	root, dir := scratch(t)
	setAccessList(t, dir, "(A;OICI;FA"+everyone)
	for name, perm := range map[string]os.FileMode{"private": 0o700, "open": 0o777} {
		must(t, root.MkdirAll(name, perm))
		if got, _ := accessList(t, root.Path(name)); strings.Contains(got, everyone) != (name == "open") {
			t.Errorf("%s has %s", name, got)
		}
	}
}

func TestAFileThatIsHeldExclusivelyIsLeftAlone(t *testing.T) {
	root, dir := scratch(t)
	name, err := root.nativeName("f")
	must(t, err)
	held, err := windows.CreateFile(name, windows.GENERIC_READ, windows.FILE_SHARE_READ, nil, windows.OPEN_EXISTING, 0, 0)
	must(t, err)
	defer windows.CloseHandle(held)
	if err := write(root, "f", false); !isHeld(err) || contents(dir) != "f=old" {
		t.Fatalf("got %v, and %s", err, contents(dir))
	}
}

func TestDevicesAndStreamsAreNoFiles(t *testing.T) {
	root, dir := scratch(t)
	for _, name := range []string{"NUL", "staging/CON", "f:stream", `C:f`, `\f`} {
		if err := write(root, name, true); err == nil || contents(dir) != "f=old" {
			t.Errorf("%s: got %v, and %s", name, err, contents(dir))
		}
	}
}
