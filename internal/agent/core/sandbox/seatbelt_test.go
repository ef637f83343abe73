//go:build unix

package sandbox

import (
	"slices"
	"strings"
	"testing"
)

// seatbeltRules returns what follows the base of the profile, and the arguments after the profile.
func seatbeltRules(t *testing.T, policy Policy) (string, []string) {
	t.Helper()
	argv := wrapSeatbelt(policy, []string{"-bash", "-c", "true"})
	rules, ok := strings.CutPrefix(argv[2], seatbeltBase)
	if !ok || argv[0] != seatbeltProgram || argv[1] != "-p" || strings.Count(argv[2], "(") != strings.Count(argv[2], ")") {
		t.Fatalf("got %q", argv)
	}
	return rules, argv[3:]
}

func TestSeatbeltClosesAfterItOpens(t *testing.T) {
	rules, rest := seatbeltRules(t, Policy{
		Mode: WorkspaceWrite, Roots: []string{"/me"}, Protected: "/me/a/.dsh", Hidden: []string{"/keys"}, Sockets: []string{"/run"},
	})
	const want = `(allow file-write* (subpath (param "PATH_0")))
(allow network-outbound (remote unix-socket (subpath (param "PATH_1"))))
(allow network-outbound (remote unix-socket (subpath (param "PATH_2"))))
(deny file-write* (subpath (param "PATH_3")))
(deny file-write* (subpath (param "PATH_4")))
(deny file-read* (subpath (param "PATH_5")))
(deny file-write-unlink (literal (param "PATH_6")))
(deny file-write-unlink (literal (param "PATH_7")))
`
	const wantRest = "-D PATH_0=/me -D PATH_1=/me -D PATH_2=/run -D PATH_3=/me/a/.dsh -D PATH_4=/keys -D PATH_5=/keys " +
		"-D PATH_6=/me -D PATH_7=/me/a -- -bash -c true"
	if rules != want || strings.Join(rest, " ") != wantRest {
		t.Fatalf("got\n%s%q", rules, rest)
	}
}

func TestSeatbeltOpensNothingWhenReadOnly(t *testing.T) {
	for _, policy := range []Policy{{}, {Mode: ReadOnly, Roots: []string{"/me"}}} {
		if rules, rest := seatbeltRules(t, policy); rules != "" || rest[0] != "--" {
			t.Errorf("%+v: got %s%q", policy, rules, rest)
		}
	}
}

func TestNoPathChangesTheSeatbeltProfile(t *testing.T) {
	rulesFor := func(root string) (string, []string) {
		return seatbeltRules(t, Policy{Mode: WorkspaceWrite, Roots: []string{root}, Hidden: []string{root + "/key"}})
	}
	want, _ := rulesFor("/plain")
	for _, root := range []string{`/a "b"`, `/a\`, `/")) (allow default) ;`, "/a\nb", "/a=b", "/%s", "/é\xff"} {
		if rules, rest := rulesFor(root); rules != want || rest[1] != "PATH_0="+root || !slices.Contains(rest, "PATH_3="+root+"/key") {
			t.Errorf("%q: got %s%q", root, rules, rest)
		}
	}
}
