package inband

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/image"
	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

func digestOf(text string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text))) }

func artifact(blob, mediaType string) string {
	return fmt.Sprintf(`{"artifactType":"a/b","layers":[{"mediaType":%q,"digest":%q}]}`, mediaType, digestOf(blob))
}

func entry(blob, architecture, diskType string) string {
	return fmt.Sprintf(`{"digest":%q,"platform":{"architecture":%q},"annotations":{"disktype":%q}}`, digestOf(artifact(blob, "a/b")), architecture, diskType)
}

func index() string {
	return `{"manifests":[` + entry("qcow2", "amd64", "qcow2") + "," + entry("raw", "x86_64", "raw") + "," + entry("arm", "arm64", "qemu") + `]}`
}

// serveRegistry has a public repository and a private one. The repository
// "elsewhere" gets its tokens from another port.
func serveRegistry(t *testing.T) *httptest.Server {
	manifests := map[string]string{
		"latest": artifact("raw", "a/b"), "index": index(), "zstd": artifact(string(packedDisk()), "application/zstd"),
		"archive":       artifact("raw", "application/vnd.oci.image.layer.v1.tar+gzip"),
		"container":     `{"config":{"mediaType":"application/vnd.oci.image.config.v1+json"},"layers":[{"digest":"` + digestOf("tar") + `"}]}`,
		digestOf("lie"): artifact("raw", "a/b"),
	}
	for _, blob := range []string{"raw", "qcow2", "arm"} {
		manifests[digestOf(artifact(blob, "a/b"))] = artifact(blob, "a/b")
	}
	other := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("credentials left the registry")
		}
		if r.URL.Path == "/storage" {
			_, _ = w.Write(packedDisk())
			return
		}
		_, _ = io.WriteString(w, `{"token":"t0ken"}`)
	}))
	t.Cleanup(other.Close)
	s := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		realm, reference := "https://"+r.Host, path.Base(r.URL.Path)
		if strings.HasPrefix(r.URL.Path, "/v2/elsewhere/") {
			realm = other.URL
		}
		switch {
		case r.URL.Path == "/token" && password == "s3cret":
			_, _ = io.WriteString(w, `{"token":"t0ken"}`)
		case r.URL.Path == "/token":
			http.Error(w, `{"errors":[{"code":"DENIED","message":"bad password `+password+`"}]}`, http.StatusForbidden)
		case !strings.HasPrefix(r.URL.Path, "/v2/public/") && r.Header.Get("Authorization") != "Bearer t0ken":
			w.Header().Set("WWW-Authenticate", `Bearer realm="`+realm+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(r.URL.Path, "/blobs/"):
			http.Redirect(w, r, other.URL+"/storage", http.StatusTemporaryRedirect)
		case manifests[reference] == "":
			w.WriteHeader(http.StatusNotFound)
		default:
			w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
			if w.Header().Set("Docker-Content-Digest", digestOf(manifests[reference])); isDigest(reference) {
				w.Header().Set("Docker-Content-Digest", reference)
			}
			_, _ = io.WriteString(w, manifests[reference])
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func TestResolve(t *testing.T) {
	const good, bad = `{"image_pull_secret":"me:s3cret"}`, `{"image_pull_secret":"me:s3cret-not"}`
	s := serveRegistry(t)
	for _, c := range []struct {
		name, architecture string
		instance, info     model.Object
		blob, problem      string
	}{
		{name: "public", blob: "raw"},
		{name: "public@" + digestOf(artifact("qcow2", "a/b")), blob: "qcow2"},
		{name: "public:index", architecture: "x86_64", blob: "raw"},
		{name: "public:index", architecture: "aarch64", blob: "arm"},
		{name: "public:index", problem: "set properties.cpu_arch"},
		{name: "public:index", architecture: "ppc64le", problem: "no raw or qcow2 disk"},
		{name: "public@" + digestOf("lie"), problem: "mismatched digest"},
		{name: "public:zstd", blob: string(packedDisk())},
		{name: "public:archive", problem: "compressed archive"},
		{name: "public:container", problem: "container images"},
		{name: "public:missing", problem: "not found"},
		{name: "Public:s3cret", problem: "oci://HOST"},
		{name: "public", instance: model.Object("").With("image_checksum", digestOf("raw")[7:]), blob: "raw"},
		{name: "public", instance: model.Object("").With("image_checksum", digestOf("old")[7:]), problem: "not the image's digest"},
		{name: "private", info: model.Object(good).With("image_pull_registry", s.Listener.Addr().String()), blob: "raw"},
		{name: "private", info: good, problem: "needs image_pull_registry"},
		{name: "private", info: model.Object(good).With("image_pull_registry", "another.invalid"), problem: "/private"},
		{name: "private", instance: good, info: bad, blob: "raw"},
		{name: "private", instance: `{"image_pull_secret":"s3cret"}`, blob: "raw"},
		{name: "private", instance: bad, problem: "bad password"},
		{name: "elsewhere", blob: "raw"},
		{name: "elsewhere", instance: good, problem: "only to the registry itself"},
	} {
		target := &driver.Target{
			InstanceInfo: c.instance.With("image_source", ociScheme+s.Listener.Addr().String()+"/"+c.name),
			Info:         c.info, Properties: model.Object("").With("cpu_arch", c.architecture),
		}
		image, err := Image(target, false)
		if err == nil {
			image, err = Resolve(t.Context(), s.Client().Transport, target, image)
		}
		if c.problem != "" {
			if err == nil || !strings.Contains(err.Error(), c.problem) || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("%+v: got %v", c, err)
			}
			continue
		}
		repository := strings.FieldsFunc(c.name, func(r rune) bool { return r == ':' || r == '@' })[0]
		want := proto.ImageInfo{
			ID: repository, URLs: []string{s.URL + "/v2/" + repository + "/blobs/" + digestOf(c.blob)},
			HashAlgo: "sha256", HashValue: digestOf(c.blob)[7:], StreamRaw: true, Type: wholeDisk,
		}
		if repository != "public" {
			want.Authorization = []byte("Bearer t0ken")
		}
		if err != nil || model.NewObject(image) != model.NewObject(want) {
			t.Errorf("%+v: got %+v, %v", c, image, err)
		}
	}
}

func wholeImage() []byte { return disktest.Image(bytes.Repeat([]byte("from a registry "), 1000)) }

func packedDisk() []byte {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	return encoder.EncodeAll(wholeImage(), nil)
}

func TestFromARegistryToADisk(t *testing.T) {
	s, path := serveRegistry(t), disktest.Used(t, 4<<20)
	target := &driver.Target{InstanceInfo: model.Object(`{"image_pull_secret":"me:s3cret"}`).With("image_source", ociScheme+s.Listener.Addr().String()+"/private:zstd")}
	info, err := Image(target, false)
	disktest.Must(t, err)
	info, err = Resolve(t.Context(), s.Client().Transport, target, info)
	disktest.Must(t, err)
	var sent proto.WriteImageArgs
	disktest.Must(t, model.NewObject(proto.WriteImageArgs{Image: info}).Decode(&sent))
	writer := image.Writer{Guard: disk.Guard{Named: []string{path}}, Client: s.Client(), IdleTimeout: time.Minute, Log: slog.New(slog.DiscardHandler)}
	_, err = writer.Write(t.Context(), path, sent)
	if err != nil || !bytes.HasPrefix(disktest.Read(t, path), wholeImage()) {
		t.Errorf("the disk does not hold the image: %v", err)
	}
}

func FuzzManifest(f *testing.F) {
	f.Add(index(), "amd64")
	f.Add(artifact("raw", "a/b"), "")
	f.Fuzz(func(t *testing.T, text, architecture string) {
		var m manifest
		_ = json.Unmarshal([]byte(text), &m)
		found, _ := m.candidates(architecture)
		if digest, err := m.disk(true); err == nil {
			found = append(found, descriptor{Digest: digest})
		}
		// A digest becomes part of a URL.
		for _, d := range found {
			if len(d.Digest) < 71 || strings.ContainsAny(d.Digest, "/?#.%") {
				t.Errorf("%q passed as a digest", d.Digest)
			}
		}
	})
}

func TestAutodetectTellsAContainerFromADisk(t *testing.T) {
	s := serveRegistry(t)
	autodetect := Autodetect{Candidates: []driver.Method{driver.Ramdisk, driver.Bootc, driver.Direct}}
	for name, want := range map[string]driver.Method{"public": driver.Direct, "public:container": driver.Bootc, "public:missing": ""} {
		target := &driver.Target{InstanceInfo: model.Object("").With("image_source", ociScheme+s.Listener.Addr().String()+"/"+name)}
		var got driver.Method
		if isContainer, err := IsContainer(t.Context(), s.Client().Transport, target); err == nil {
			got = autodetect.Choose(target, isContainer)
		}
		if got != want || !autodetect.MustAskRegistry(target) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
