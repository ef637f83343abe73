//go:build linux

package main

import (
	"maps"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
)

func TestAppArmorMountpoints(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	const rules = `include <tunables/all>
@{kinds} = {fuse,fuse.*}
profile fusermount3 /usr/bin/fusermount3 {
  mount fstype=@{kinds} options=(nosuid,nodev) options in (ro,rw) -> @{HOME}/**/,
  mount fstype=@{kinds} options=(nosuid,nodev,rw) -> /mnt/{,**/}, # and /mnt itself
  mount fstype=@{kinds} options=(nosuid,nodev,ro) -> /archive/**/,
  mount fstype=fuse.other -> /other/**/,
  # mount -> /old/**/,
  umount /data/**/,
  include if exists <local/fusermount3>
}
`
	const tunables = "@{HOMEDIRS}=/home/\n@{HOME}=@{HOMEDIRS}/*/ /root/\n#include <tunables/more>\n"
	machine := fstest.MapFS{
		"sys/module/apparmor/parameters/enabled": file("Y\n"),
		profileDir + "/fusermount3":              file(rules),
		profileDir + "/tunables/all":             file(tunables),
		profileDir + "/tunables/more/site":       file("@{HOMEDIRS}+=/srv/people/\n"),
	}
	for mountpoint, allowed := range map[string]bool{
		"/home/ann/src/app": true, "/root/app": true, "/srv/people/ann/app": true, "/mnt": true, "/mnt/a/b": true,
		"/home/ann": false, "/data/app": false, "/mntx": false, "/archive/app": false, "/other/app": false, "/old/app": false,
	} {
		if err := checkAppArmor(machine, mountpoint); (err == nil) != allowed {
			t.Errorf("%s: %v, want allowed to be %t", mountpoint, err, allowed)
		}
	}
	const forbidden = "/data/my app"
	advised := regexp.MustCompile("`(mount .*?)`").FindStringSubmatch(checkAppArmor(machine, forbidden).Error())[1]
	for name, text := range map[string]string{
		profileDir + "/local/fusermount3":        advised,
		profileDir + "/disable/fusermount3":      "",
		profileDir + "/fusermount3":              strings.Replace(rules, "3 {", "3 flags=(complain) {", 1),
		"sys/module/apparmor/parameters/enabled": "N\n",
	} {
		changed := maps.Clone(machine)
		changed[name] = file(text)
		if err := checkAppArmor(changed, forbidden); err != nil {
			t.Errorf("with %q in %s: %v", text, name, err)
		}
	}
}
