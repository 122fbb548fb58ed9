package access

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/control/images/imagetest"
	"github.com/ingot-metal/ingot/internal/sys/porttest"
)

const imagesPath = "/ingot/v1/images"

// addImage uploads a small disk under a new name, which it returns with the UUID.
func (s *site) addImage(user, query string) (name, uuid string) {
	s.Helper()
	if s.disk == "" {
		s.disk = string(disktest.Read(s.T, imagetest.Convert(s.T, imagetest.Raw(s.T, imagetest.Debian(s.T), true), "-c", "-O", "qcow2", "-o", "cluster_size=4096")))
	}
	name = s.fill("NAME", "")
	status, reply := s.send(user, "PUT", imagesPath+"/"+name+"/file?"+query, s.disk)
	if status != http.StatusCreated {
		s.Fatalf("adding an image as %s: %d %s", user, status, reply)
	}
	return name, s.expect(http.StatusOK, user, "GET", imagesPath+"/"+name, "").Text("uuid")
}

func TestAnImageIsItsProjects(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", nil)
	ours, _ := s.addImage("manager@owner", "")
	theirs, _ := s.addImage("admin@other", "")
	systems, _ := s.addImage("admin", "")
	shared, _ := s.addImage("admin", "public=true")
	s.expect(http.StatusOK, "reader@owner", "GET", imagesPath+"/"+ours, "", `"owner":"owner"`)
	list := string(s.expect(http.StatusOK, "reader@owner", "GET", imagesPath, "", ours, shared))
	for _, hidden := range []string{theirs, systems} {
		s.expect(http.StatusNotFound, "admin@owner", "GET", imagesPath+"/"+hidden, "")
		s.expect(http.StatusNotFound, "admin@owner", "DELETE", imagesPath+"/"+hidden, "")
		if strings.Contains(list, hidden) {
			t.Errorf("the list shows %s: %s", hidden, list)
		}
		// The same file does not make it theirs.
		if status, reply := s.send("admin@owner", "PUT", imagesPath+"/"+hidden+"/file", s.disk); status != http.StatusConflict {
			t.Errorf("adding %s again: %d %s", hidden, status, reply)
		}
	}
	s.expect(http.StatusForbidden, "admin@owner", "PUT", imagesPath+"/a/file?public=true", "", "image:update:public")
	s.expect(http.StatusForbidden, "admin@owner", "PUT", imagesPath+"/a/file?owner=other", "", "image:update:owner")
	s.expect(http.StatusForbidden, "admin@owner", "PATCH", imagesPath+"/"+ours, set("/public", "true"), "image:update:public")
	s.expect(http.StatusForbidden, "admin@owner", "DELETE", imagesPath+"/"+shared, "")
	for _, field := range []string{"/name", "/sha256"} {
		s.expect(http.StatusBadRequest, "admin", "PATCH", imagesPath+"/"+ours, set(field, `"a"`), "cannot be patched")
	}
}

func TestADeployTakesOnlyAnImageThatTheCallerSees(t *testing.T) {
	t.Parallel()
	s := newSiteWith(t, fmt.Sprintf("[netboot]\nboot_address = 127.0.0.1\ntftp_port = 0\nhttp_port = %d\nagent_port = %d\n", porttest.Free(t), porttest.Free(t)))
	disktest.Must(t, os.MkdirAll(filepath.Join(s.Dir, "ramdisk"), 0o700))
	for _, name := range []string{"ingot.kernel", "ingot.initramfs"} {
		disktest.Must(t, os.WriteFile(filepath.Join(s.Dir, "ramdisk", name), []byte(name), 0o600))
	}
	node := s.populate("owner", "")["nodes"]
	s.verb(node, `{"target": "manage"}`)
	s.verb(node, `{"target": "provide"}`)
	path := "/v1/nodes/" + node
	s.expect(http.StatusOK, "admin", "PATCH", path, `[{"op": "add", "path": "/deploy_interface", "value": "direct"}, {"op": "add", "path": "/boot_interface", "value": "ipxe"}]`)
	try := func(want int, user, route, image string, parts ...string) {
		t.Helper()
		s.expect(http.StatusOK, "member@owner", "PATCH", path, set("/instance_info/image_source", `"`+image+`"`))
		method, target, _ := strings.Cut(route, " ")
		s.expect(want, user, method, target, `{"target": "active"}`, parts...)
	}
	plan, deploy := "POST /ingot"+path+"/plan", "PUT "+path+"/states/provision"
	ours, _ := s.addImage("manager@owner", "")
	shared, _ := s.addImage("admin", "public=true")
	theirs, _ := s.addImage("admin@other", "")
	systems, _ := s.addImage("admin", "")
	try(http.StatusOK, "member@owner", plan, ours)
	try(http.StatusOK, "member@owner", plan, shared)
	for _, image := range []string{theirs, systems, "none"} {
		try(http.StatusBadRequest, "member@owner", plan, image, "the library has no image")
		try(http.StatusBadRequest, "member@owner", deploy, image, "the library has no image")
	}
	try(http.StatusAccepted, "member", deploy, theirs)
	s.expect(http.StatusConflict, "admin@other", "DELETE", imagesPath+"/"+theirs, "", "in use by a node of another project")
}
