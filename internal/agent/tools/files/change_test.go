package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
)

func TestModelMayChangeWhatItHasWritten(t *testing.T) {
	s := newSession(t)
	s.expect(s.call("write", args{"content": "a\n"}), "f is created.")
	s.expect(s.call("edit", replacing("a", "b")), "f is updated.")
	s.expect(s.call("write", args{"content": "c\n"}), "f is updated.")
	s.expectFile("c\n")
	s.expect(s.call("write", args{"file_path": "new/folder/g", "content": ""}), filepath.FromSlash("new/folder/g is created."))
}

func TestUnreadFileIsNotChanged(t *testing.T) {
	s := newSession(t)
	s.save("theirs\n")
	s.expect(s.use("edit", replacing("theirs", "mine")), "FS_NOT_OBSERVED", "read the file before you edit it")
	s.expect(s.use("write", args{"content": "mine\n"}), "Nothing was written. The file exists", "+theirs")
	s.expectFile("theirs\n")
}

func TestWholeWriteNeedsEveryLineAndAnEditAny(t *testing.T) {
	s := newSession(t)
	s.save("1\n2\n3\n4\n5\n")
	s.use("read", args{"offset": 3, "limit": 1})
	s.expect(s.use("write", args{"content": "new\n"}), "FS_NOT_OBSERVED", "lines 1-2, 4-5")
	s.expect(s.use("edit", replacing("3", "three")), "updated")
	s.use("read", args{"limit": 3})
	s.expect(s.use("write", args{"content": "new\n"}), "lines 4-5")
	s.use("read", args{"offset": 4})
	s.expect(s.use("write", args{"content": "new\n"}), "updated")
	s.expectFile("new\n")
}

func TestRefusalsDiffCountsAsSeenFromTheNextReply(t *testing.T) {
	s := afterReading(t, "a\n")
	s.save("a\nby hand\n")
	s.expect(s.call("write", args{"content": "b\n"}), "FS_STALE_VERSION", "+by hand", diffIsEnough)
	s.expect(s.call("write", args{"content": "b\n"}), "FS_STALE_VERSION")
	s.expectFile("a\nby hand\n")
	s.reply()
	s.expect(s.call("write", args{"content": "b\nby hand\n"}), "updated")
	s.expectFile("b\nby hand\n")
}

func TestReadDoesNotPermitAWriteInTheSameReply(t *testing.T) {
	s := newSession(t)
	s.save("theirs\n")
	s.call("read", nil)
	s.expect(s.call("write", args{"content": "mine\n"}), "Nothing was written")
	s.expectFile("theirs\n")
}

func TestChangeTooLongToShowMustBeRead(t *testing.T) {
	s := afterReading(t, "a\n")
	long := strings.Repeat("a line by hand\n", 1500)
	s.save(long)
	s.expect(s.use("write", args{"content": "b\n"}), "The change is long, so read the file")
	s.expect(s.use("write", args{"content": "b\n"}), "Error")
	s.expectFile(long)
}

func TestDeletedFileComesBackOnlyOnASecondWrite(t *testing.T) {
	s := afterReading(t, "a\n")
	s.check(os.Remove(s.path()))
	s.expect(s.use("write", args{"content": "b\n"}), "only if it should come back")
	s.expect(s.use("edit", replacing("a", "b")), "did not exist when you last looked")
	s.expect(s.use("write", args{"content": "b\n"}), "created")
}

func TestStaleEditOfAChangedLineIsRefused(t *testing.T) {
	s := afterReading(t, "x = 1\n")
	s.save("x = 100\n")
	s.expect(s.use("edit", replacing("x = 1", "x = 2")), "FS_STALE_VERSION", "+x = 100")
	s.expectFile("x = 100\n")
}

func TestEditNeedsOneOccurrenceUnlessAllAreMeant(t *testing.T) {
	s := afterReading(t, "a a\n")
	s.expect(s.use("edit", replacing("a", "b")), "FS_AMBIGUOUS_EDIT")
	s.expect(s.use("edit", replacing("z", "b")), "FS_EDIT_NOT_FOUND")
	s.expect(s.use("edit", replacing("a", "a")), "INVALID_ARGS")
	s.expectFile("a a\n")
	s.use("edit", args{"old_string": "a", "new_string": "b", "replace_all": true})
	s.expectFile("b b\n")
}

func TestCRLFAndBOMAreKept(t *testing.T) {
	s := afterReading(t, "\ufeffa\r\nb\r\n")
	s.use("edit", replacing("a\nb", "a\nc\nb"))
	s.expectFile("\ufeffa\r\nc\r\nb\r\n")
	s.use("str_replace_editor", args{"command": "insert", "insert_line": 0, "new_str": "top"})
	s.expectFile("\ufefftop\r\na\r\nc\r\nb\r\n")
	s.use("write", args{"content": "x\ny\n"})
	s.expectFile("\ufeffx\r\ny\r\n")
}

func TestEditorCreatesAndInserts(t *testing.T) {
	s := newSession(t)
	s.use("str_replace_editor", args{"command": "create", "file_text": "a"})
	s.expect(s.use("str_replace_editor", args{"command": "create", "file_text": "b"}), "create never replaces a file")
	s.expect(s.use("str_replace_editor", args{"command": "insert", "insert_line": 2, "new_str": "b"}), "from 0 to 1")
	s.use("str_replace_editor", args{"command": "insert", "insert_line": 1, "new_str": "b\n"})
	s.expectFile("a\nb")
}

func TestProgramMayReplaceWhatItReadUnlessTheModelIsBehind(t *testing.T) {
	s := afterReading(t, "a\n")
	s.callID = tool.SubCallID("2", 1)
	s.save("by hand\n")
	s.call("read", nil)
	s.expect(s.use("write", args{"content": "b\n"}), "FS_STALE_VERSION")
	s.expectFile("by hand\n")
	s.call("read", nil)
	s.expect(s.use("write", args{"content": "b\n"}), "updated")
}

func TestReadOnlySandboxRefusesAWrite(t *testing.T) {
	s := afterReading(t, "a\n")
	s.policy.Mode = sandbox.ReadOnly
	s.expect(s.use("write", args{"content": "b\n"}), "FS_SANDBOX_DENIED")
	s.expect(s.use("edit", replacing("a", "b")), "FS_SANDBOX_DENIED")
	s.expectFile("a\n")
}

func TestErrorsQuoteOnlyAFileThatMayBeRead(t *testing.T) {
	s := afterReading(t, "pin = 1234\n")
	s.expect(s.use("edit", replacing("pin = 1235", "new")), "1: pin = 1234")
	s.Readable = func(string) bool { return false }
	missed := s.use("edit", replacing("pin = 1235", "new"))
	s.save("pin = 1234\nmore\n")
	refused := s.use("write", args{"content": "new"})
	s.expect(refused, "cannot be shown")
	if strings.Contains(missed+refused, "1234") {
		t.Error(missed, refused)
	}
}
