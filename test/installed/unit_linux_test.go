//go:build installed

package installed

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// This plays systemd's part for dshfs@.service.
func TestTheUnitsCommandReportsReadyAndStopsCleanly(t *testing.T) {
	u := newUser(t)
	address := &net.UnixAddr{Net: "unixgram", Name: filepath.Join(u.home, "n")}
	manager, err := net.ListenUnixgram(address.Net, address)
	u.check(err)
	defer manager.Close()
	service := exec.Command("dshfs", "mount", "--foreground", u.dir)
	service.Env, service.SysProcAttr = append(os.Environ(), "NOTIFY_SOCKET="+address.Name), &syscall.SysProcAttr{Setpgid: true}
	u.check(service.Start())
	defer time.AfterFunc(time.Minute, func() { _ = service.Process.Kill() }).Stop()

	message := make([]byte, 64)
	_ = manager.SetDeadline(time.Now().Add(30 * time.Second))
	n, _ := manager.Read(message)
	status, _ := u.run("", "dshfs", "status", "--json")
	u.check(syscall.Kill(-service.Process.Pid, syscall.SIGTERM))
	u.check(service.Wait())
	if string(message[:max(n, 0)]) != "READY=1" || !strings.Contains(status, `"mounted": true`) {
		t.Fatalf("it said %q, and the status was %s", message, status)
	}
	u.expect(0, "not mounted", "", "dshfs", "status")
}
