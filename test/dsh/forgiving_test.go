//go:build linux

package dsh_test

import (
	"testing"

	. "github.com/dshfs/dshfs/test/support/scripted"
)

func TestD2MissedEdit(t *testing.T) {
	u := newUser(t)
	u.write("f.go", "func f() {\n\tx := 1\n\tuse(x)\n\tuse(x)\n}\n")
	expect(t, u.play(
		read("f.go"), edit("f.go", "    x := 1 ", "    x := 2\n    x++"),
		edit("f.go", "2: \tx := 2", "x := 3"), edit("f.go", "use(x)", "y"),
	), ok, "updated.*white space", "FS_EDIT_NOT_FOUND.*line numbers.*\n2: \tx := 2$",
		"FS_AMBIGUOUS_EDIT.*2 times.*\n4: \tuse.*\n5: \tuse")
	u.expectFile("f.go", "func f() {\n\tx := 2\n\tx++\n\tuse(x)\n\tuse(x)\n}\n")

	u.configure("- {id: permissions, config: {rules: [{tool: read, path: closed, action: deny}]}}")
	expect(t, u.play(write("closed", "pin 1234\n"), edit("closed", "pin 1235", "x")), ok, "was not found$")
}

func TestD3Arguments(t *testing.T) {
	u := newUser(t)
	u.write(u.root+"/notes", "one\ntwo\n")
	u.configure("- {id: permissions, config: {writable: [], rules: [{path: closed, action: deny}]}}")
	expect(t, u.play(
		Use("read", Args{"path": "~/notes", "offset": "2"}), Use("bash", Args{"command": "echo hi", "timeout": 30}),
		write("~/f", "x"), Use("write", Args{"path": "closed", "content": "x"}),
	), "2: two.*path was taken for file_path", "^hi\n\\[timeout was ignored.*timeoutMs",
		"FS_SANDBOX_DENIED.*"+u.root+"/f", "PERMISSION_DENIED")
	u.expectFile("~/f", "(missing)")
}
