package lifecycle

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/disktest"
	agentimage "github.com/ingot-metal/ingot/internal/agent/image"
	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/cli"
	"github.com/ingot-metal/ingot/internal/control/images"
	"github.com/ingot-metal/ingot/internal/control/images/imagetest"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/sys/porttest"
)

// newLibrary starts a server that has the image debian13, and returns its file too.
func newLibrary(t *testing.T) (w *world, file string) {
	w = newWorld(t, fmt.Sprintf("[netboot]\nboot_address = 127.0.0.1\ntftp_port = 0\nhttp_port = %d\nagent_port = %d\n", porttest.Free(t), porttest.Free(t)))
	file = imagetest.Convert(t, imagetest.Raw(t, imagetest.Debian(t), true), "-O", "qcow2")
	w.ingot(0, "image add debian13 "+file, "debian13: added; qcow2", "BIOS, x86_64 UEFI with Secure Boot")
	return w, file
}

// ingot runs a command line, which must end with code and print each of parts.
func (w *world) ingot(code int, line string, parts ...string) string {
	w.t.Helper()
	var output bytes.Buffer
	root := cli.New()
	root.SetArgs(append([]string{"--url", w.life.server.Load().URL}, strings.Fields(line)...))
	root.SetOut(&output)
	root.SetErr(&output)
	if got := cli.Execute(w.ctx, root); got != code {
		w.t.Fatalf("ingot %s ended with %d, not %d: %s", line, got, code, &output)
	}
	contains(w.t, output.String(), parts...)
	return output.String()
}

// toWrite returns what the agent was last told to write.
func (m *machine) toWrite() (args proto.WriteImageArgs) {
	m.with(func(s *state) { must(m.w.t, model.Object(s.agent.lastStep.Step.Args).Decode(&args)) })
	return args
}

// driveFiles returns a config drive's ISO image, in which the files lie as they are.
func driveFiles(t *testing.T, drive string) string {
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(drive)))
	must(t, err)
	iso, err := io.ReadAll(unzipped)
	must(t, err)
	return strings.ReplaceAll(string(iso), "\x00", "")
}

func (w *world) download(url string) (int, []byte) {
	request, err := http.NewRequestWithContext(w.ctx, http.MethodGet, url, nil)
	must(w.t, err)
	request.Close = true
	response, err := w.http.Do(request)
	must(w.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(w.t, err)
	return response.StatusCode, body
}

func (w *world) libraryFiles() int {
	files, err := os.ReadDir(filepath.Join(w.dir, images.LibraryFolder))
	must(w.t, err)
	return len(files)
}

func publicKey(t *testing.T) string {
	public, _, err := ed25519.GenerateKey(nil)
	must(t, err)
	key, err := ssh.NewPublicKey(public)
	must(t, err)
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func TestADeployInOneCommand(t *testing.T) {
	t.Parallel()
	w, _ := newLibrary(t)
	m, key := w.available(), publicKey(t)
	w.ingot(0, "port create 52:54:00:aa:00:02 --node m1")
	keyFile := disktest.File(t, []byte("\ufeff"+key+"\r\n"))
	userData := disktest.File(t, []byte("#cloud-config\r\npassword: hush-hush\r\n"))

	release := m.stall("deploy.write_image")
	w.ingot(0, "node deploy m1 --image debian13 --ssh-key "+keyFile+" --user-data "+userData+
		" --network ip=192.0.2.10/24,gateway=192.0.2.1,vlan=100,bond=all --dns 192.0.2.53")
	m.awaitStep("deploy.write_image")
	contains(t, driveFiles(t, m.toWrite().ConfigDrive), `"hostname":"m1"`, key, "#cloud-config\npassword: hush-hush\n",
		`"bond_mode":"active-backup"`, `"vlan_id":100`, `"ip_address":"192.0.2.10"`, `"address":"192.0.2.53"`, m.mac, "52:54:00:aa:00:02")
	release()
	m.await(lifecycle.Active)
	if shown := w.ingot(0, "node show m1", "192.0.2.10/24"); strings.Contains(shown, "hush-hush") {
		t.Errorf("the user data is shown: %s", shown)
	}

	// A rebuild has the same settings.
	w.ingot(0, "node rebuild m1 --wait", "m1: active; once it has booted: ssh debian@192.0.2.10\n")
	ownUsers := disktest.File(t, []byte("#cloud-config\nusers: [ann]\n"))
	w.ingot(0, "node rebuild m1 --wait --user-data "+ownUsers, "m1: active; once it has booted, it is at 192.0.2.10\n")
	w.ingot(0, "node rebuild m1 --wait --network ip=dhcp,bond=all --dns 192.0.2.53 --network ip=2001:db8::10/64,bond=all -o json", `"2001:db8::10"`)
	m.run("deleted", lifecycle.Available)
	w.expect(http.StatusOK, "GET", "/ingot"+m.path()+"/login", "", `{"user":null,"static_addresses":[],"leased_addresses":[]}`)
}

func TestAFleetFileGivesEachNodeItsAddress(t *testing.T) {
	t.Parallel()
	w, _ := newLibrary(t)
	w.available()
	w.available()
	const header = "name,instance_info.image_source,instance_info.os_networks\n"
	apply := func(code int, rows string, parts ...string) {
		t.Helper()
		file := filepath.Join(t.TempDir(), "fleet.csv")
		must(t, os.WriteFile(file, []byte(header+rows), 0o600))
		w.ingot(code, "apply "+file, parts...)
	}
	apply(1, "m1,debian13,ip=192.0.2.11\n", "row 2", "os_networks", "length of its prefix")
	apply(0, "m1,debian13,ip=192.0.2.11/24 vlan=7\nm2,debian13,ip=192.0.2.12/24 vlan=7\n")
	keyFile := disktest.File(t, []byte(publicKey(t)))
	w.ingot(2, "node deploy m1 m2 --yes --network ip=192.0.2.10/24", "for one node")
	w.ingot(0, "node deploy m1 m2 --yes --wait --ssh-key "+keyFile, "ssh debian@192.0.2.11", "ssh debian@192.0.2.12")
}

func TestAnImageIsServedOnlyWhileItIsWritten(t *testing.T) {
	t.Parallel()
	w, file := newLibrary(t)
	m, other := w.available(), w.available()
	served := func(url string) bool {
		status, body := w.download(url)
		if status != http.StatusNotFound && !bytes.Equal(body, disktest.Read(t, file)) {
			t.Fatalf("got %d with %d bytes", status, len(body))
		}
		return status == http.StatusOK
	}
	begin := func(verb string) (url string, release func()) {
		m.forget()
		release = m.stall("deploy.write_image")
		m.ask(verb).awaitStep("deploy.write_image")
		return m.toWrite().Image.URLs[0], release
	}
	m.set("/instance_info/image_source", `"debian13"`)
	url, release := begin("active")
	contains(t, w.ingot(0, "image show debian13"), m.toWrite().Image.HashValue)
	equal(t, "to its own node, another, and with another key",
		[]bool{served(url), served(strings.Replace(url, m.uuid, other.uuid, 1)), served(strings.Replace(url, m.uuid+"/", m.uuid+"/A", 1))}, "[true false false]")
	key := filepath.Base(filepath.Dir(url))
	for _, path := range []string{m.path(), m.path() + "/history?detail=true", "/ingot" + m.path() + "/why", "/ingot" + m.path() + "/progress"} {
		equal(t, path+" shows the key", strings.Contains(w.expect(http.StatusOK, "GET", path, "").body, key), false)
	}
	w.crash()
	equal(t, "after a restart", served(url), true)
	release()
	m.await(lifecycle.Active)
	equal(t, "after the deploy", served(url), false)

	next, release := begin("rebuild")
	equal(t, "the old and the new URL in a rebuild", []bool{served(url), served(next)}, "[false true]")
	m.with(func(s *state) { s.failing = "deploy.write_image" })
	release()
	m.await(lifecycle.DeployFailed)
	equal(t, "after a failure", served(next), false)
}

func TestAnImageInUseIsNotDeleted(t *testing.T) {
	t.Parallel()
	w, file := newLibrary(t)
	w.ingot(0, "image add twin "+file)
	equal(t, "the file and its pieces, of two names", w.libraryFiles(), 2)
	m, waiting := w.available(), w.available().set("/instance_info/image_source", `"debian13"`)
	release := m.stall("deploy.write_image")
	w.ingot(0, "node deploy m1 --image debian13")
	w.ingot(1, "image delete debian13", "in use by m1.")
	release()
	m.await(lifecycle.Active)
	w.ingot(1, "image delete debian13", "in use by m1.")
	m.run("deleted", lifecycle.Available)
	w.ingot(0, "image delete debian13")
	waiting.refuses(http.StatusBadRequest, order("active"), "the library has no image")
	equal(t, "files of one name", w.libraryFiles(), 2)
	w.ingot(0, "image delete twin")
	equal(t, "files of none", w.libraryFiles(), 0)
}

func TestAddingAnImageAgainBringsBackItsFile(t *testing.T) {
	t.Parallel()
	w, file := newLibrary(t)
	before, m := w.ingot(0, "image list -o json"), w.available()
	must(t, os.RemoveAll(filepath.Join(w.dir, images.LibraryFolder)))
	w.ingot(1, "node deploy m1 --image debian13", "lacks the file", "add the image again")

	changed := disktest.Read(t, file)
	changed[len(changed)-1]++
	w.ingot(1, "image add debian13 "+disktest.File(t, changed), "An image named debian13 exists")
	w.ingot(1, "image add debian13 "+file+" --public", "An image named debian13 exists")
	equal(t, "files", w.libraryFiles(), 0)
	w.ingot(0, "image add debian13 "+file)
	equal(t, "the list", w.ingot(0, "image list -o json"), before)
	m.run("active", lifecycle.Active)
}

func TestAnImageFromAURL(t *testing.T) {
	t.Parallel()
	w, file := newLibrary(t)
	digest := model.Object(w.ingot(0, "image show debian13 -o json")).Text("sha256")
	mirror := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/SHA256SUMS" {
			fmt.Fprintf(rw, "%s  debian.qcow2\n%s  other.qcow2\n", digest, sha256)
			return
		}
		http.ServeFile(rw, r, file)
	}))
	defer mirror.Close()
	sums := " --checksum " + mirror.URL + "/SHA256SUMS"
	w.ingot(1, "image add a "+mirror.URL+"/debian.qcow2", "needs a checksum")
	w.ingot(1, "image add a "+mirror.URL+"/other.qcow2"+sums, "its checksum is "+digest)
	w.ingot(0, "image add a "+mirror.URL+"/debian.qcow2"+sums+" --description weekly -o json", digest, "weekly")
	w.ingot(0, "image set a --public")
	w.ingot(0, "image list", "a  ", "debian13", "qcow2", "yes")
}

func TestADeployThatCannotBootTouchesNoMachine(t *testing.T) {
	t.Parallel()
	w, file := newLibrary(t)
	w.ingot(0, "image add unsigned "+imagetest.Raw(t, imagetest.Unsigned(t), true), "warning: It does not boot with Secure Boot on", "is not signed")
	w.ingot(0, "image add old "+imagetest.Raw(t, nil, true), "warning: It boots only under a BIOS")
	w.ingot(1, "image add page "+disktest.File(t, bytes.Repeat([]byte("<html>Not found</html>"), 512)), "The image is refused")
	w.ingot(1, "image add vmdk "+imagetest.Convert(t, imagetest.Raw(t, nil, true), "-O", "vmdk"), "The image is refused")
	w.ingot(1, "image add a/b "+file, "not a valid name")
	w.ingot(1, "image add empty "+disktest.File(t, nil), "The image is refused")

	m := w.available()
	m.forget()
	private := disktest.File(t, []byte("-----BEGIN OPENSSH PRIVATE KEY-----\nhush-hush\n"))
	for flags, cause := range map[string]string{
		"--ssh-key " + private:               "this is a private key",
		"--user-data " + private:             "cloud-init would ignore it",
		"--network ip=192.0.2.1/24,vlan=0":   "--network: network 1: vlan",
		"--hostname a_b":                     "--hostname",
		"--image debian13 --checksum abc":    "--checksum is for an image at a URL",
		"--network= --image debian13":        "--network is empty",
		"--dry-run --network ip=192.0.2.1/8": "cannot go with --network",
	} {
		w.ingot(2, "node deploy m1 "+flags, cause)
	}
	contains(t, m.node().InstanceInfo.Text("image_source"), "images.invalid")
	w.ingot(1, "node deploy m1 --image debain13", `no image "debain13"`)
	w.ingot(1, "node deploy m1 --image old", "no EFI system partition", "boot mode is uefi")
	w.expect(http.StatusOK, "GET", m.path()+"/validate", "", "no EFI system partition")
	w.ingot(1, "node deploy m1 --image debian13 --network ip=dhcp,port=eth9", `no port "eth9"`, m.mac)
	equal(t, "what was done", m.look().log, "[]")
}

func TestOnlyAgentsThatWriteAnImageLearnOfEachOther(t *testing.T) {
	t.Parallel()
	w, file := newLibrary(t)
	var offers []proto.WriteImageArgs
	var releases []func()
	machines := []*machine{w.available(), w.available()}
	for _, m := range machines {
		releases = append(releases, m.stall("deploy.write_image"))
		w.ingot(0, "node deploy "+m.name+" --image debian13")
		m.awaitStep("deploy.write_image")
		offers = append(offers, m.toWrite())
	}
	join := func(url, key string) string {
		request, err := http.NewRequestWithContext(w.ctx, http.MethodPut, url, strings.NewReader(`{"port": 7, "key": "`+key+`"}`))
		must(t, err)
		request.Close = true
		response, err := w.http.Do(request)
		must(t, err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(body)))
	}

	// The real writer gets the same disk from the pieces as from the file.
	var disks [][]byte
	for _, pieces := range []*proto.Pieces{offers[0].Image.Pieces, nil} {
		path, args := disktest.Used(t, 2*imagetest.Size), proto.WriteImageArgs{Image: offers[0].Image}
		args.Image.Pieces = pieces
		writer := agentimage.Writer{Guard: disk.Guard{Named: []string{path}}, Client: w.http, IdleTimeout: time.Minute, ShareHost: "127.0.0.1", Log: slog.New(slog.DiscardHandler)}
		result, err := writer.Write(w.ctx, path, args)
		must(t, err)
		equal(t, file+" was written from pieces", strings.HasPrefix(result.Checksum, "pieces:"), pieces != nil)
		disks = append(disks, disktest.Read(t, path))
	}
	w.http.CloseIdleConnections()
	equal(t, "the disks are the same", bytes.Equal(disks[0], disks[1]), true)

	first, second := offers[0].Image.Pieces.URL, offers[1].Image.Pieces.URL
	equal(t, "the first's peers", join(first, "A"), `200 {"urls":null}`)
	equal(t, "the second's", join(second, "B"), `200 {"urls":["http://127.0.0.1:7/A/"]}`)
	contains(t, join(strings.Replace(first, machines[0].node().UUID, machines[1].node().UUID, 1), "C"), "404")
	for i, m := range machines {
		releases[i]()
		m.await(lifecycle.Active)
	}
	contains(t, join(first, "D"), "404")
	status, _ := w.download(first)
	equal(t, "the pieces afterwards", status, http.StatusNotFound)
}
