package cluster

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"

	"github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/client/wire"
	"github.com/ingot-metal/ingot/internal/control/images"
	"github.com/ingot-metal/ingot/internal/control/images/imagetest"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func (b booter) has(image *client.Image) bool {
	_, err := os.Stat(filepath.Join(b.Dir, images.LibraryFolder, image.SHA256))
	return err == nil
}

func library(s *site) {
	first, second := s.booter(s.folder(), "a"), s.booter(s.folder(), "b")
	s.acquaint(first.member, second.member)
	upload := func(to booter, name string, biosCode bool) *client.Image {
		disk := disktest.Read(s.T, imagetest.Raw(s.T, imagetest.Debian(s.T), biosCode))
		image, err := to.Client.UploadImage(s.Context(), wire.NewImage{Name: name}, bytes.NewReader(disk), int64(len(disk)))
		s.must(err)
		return image
	}
	node := s.enrol(first.member, "")
	s.must(first.do("POST", "/v1/ports", `{"node_uuid":"`+node+`","address":"`+mac+`"}`))
	s.provision(first.member, node, lifecycle.Manage, lifecycle.Manageable)
	s.provision(first.member, node, lifecycle.Provide, lifecycle.Available)
	plan := func(at booter, image string) error {
		_, err := at.Client.PatchNode(s.Context(), node, client.Set("fake-hardware", "driver"), client.Set("ipxe", "boot_interface"),
			client.Set("direct", "deploy_interface"), client.Unset("console_interface"), client.Set(image, "instance_info", "image_source"))
		s.must(err)
		return at.do("POST", "/ingot/v1/nodes/"+node+"/plan", `{"target":"active"}`)
	}

	// A deploy brings the file to the server that is asked.
	kept := upload(first, "kept", true)
	s.must(plan(second, "kept"))
	s.eventually("the copy", func() bool { return second.has(kept) })

	// A new server takes every file, also once the one that was given it has gone.
	lost := upload(first, "lost", false)
	first.Stop()
	s.must(os.RemoveAll(filepath.Join(second.Dir, images.LibraryFolder, lost.SHA256)))
	third := s.booter(s.folder(), "c")
	s.acquaint(second.member, third.member)
	s.eventually("the new server's copy", func() bool { return third.has(kept) })
	s.refused(plan(third, "lost"), http.StatusServiceUnavailable, "no running server has it")

	s.must(third.do("DELETE", client.ImagesPath+"/kept", ""))
	second.Services.Flows.Library.Tidy(s.Context())
	s.equal([]bool{second.has(kept), third.has(kept)}, "[false false]")
}
