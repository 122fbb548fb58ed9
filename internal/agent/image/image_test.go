package image

import (
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agentproto"
)

const (
	imageSize = 12*disk.MiB + 512
	diskSize  = 24 * disk.MiB
)

func writer() Writer {
	return Writer{Client: &http.Client{}, IdleTimeout: time.Minute, Memory: 64 * disk.MiB, Log: slog.New(slog.DiscardHandler)}
}

// content has noise, text, and zero ranges that no wipe of signatures covers.
func content() []byte {
	data := make([]byte, imageSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data[512 : disk.MiB+70000])
	copy(data[9*disk.MiB+100:], strings.Repeat("compressible ", 20000))
	return data
}

func toQcow2(t testing.TB, raw []byte, options ...string) []byte {
	path := dt.File(t, raw)
	dt.Run(t, "", "qemu-img", append(append([]string{"convert", "-f", "raw", "-O", "qcow2"}, options...), path, path+".q")...)
	return dt.Read(t, path+".q")
}

func serveWith(t *testing.T, h http.HandlerFunc) string {
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	return strings.Replace(s.URL, "://", "://user:hush@", 1) + "/dir/image.img?signature=hush"
}

func serve(t *testing.T, data []byte) string {
	return serveWith(t, func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	})
}

func argsFor(t *testing.T, image []byte) agentproto.WriteImageArgs {
	return agentproto.WriteImageArgs{Image: agentproto.ImageInfo{URLs: []string{serve(t, image)}, Checksum: fmt.Sprintf("%x", sha256.Sum256(image))}}
}

func deploy(t *testing.T, w Writer, args agentproto.WriteImageArgs) (path string, err error) {
	path = dt.Used(t, diskSize)
	dev, err := disk.Guard{Named: []string{path}}.Open(path)
	dt.Must(t, err)
	defer dev.Close()
	_, err = w.Write(t.Context(), dev, args)
	return path, err
}

func wantWritten(t *testing.T, w Writer, args agentproto.WriteImageArgs, want []byte) []byte {
	t.Helper()
	path, err := deploy(t, w, args)
	dt.Must(t, err)
	have := dt.Read(t, path)
	if !bytes.HasPrefix(have, want) {
		t.Error("the disk differs from the image")
	}
	return have
}

func TestFormats(t *testing.T) {
	raw := content()
	wantWritten(t, writer(), argsFor(t, raw), raw)
	for _, options := range []string{
		"-o compat=1.1", "-o compat=0.10", "-c", "-c -o compression_type=zstd", "-c -o cluster_size=512",
		"-c -o cluster_size=2M,compression_type=zstd", "-o extended_l2=on", "-c -o extended_l2=on", "-o preallocation=metadata",
	} {
		t.Run(options, func(t *testing.T) {
			wantWritten(t, writer(), argsFor(t, toQcow2(t, raw, strings.Fields(options)...)), raw)
		})
	}
}

func TestZeroFlagHidesAClustersData(t *testing.T) {
	raw := content()
	path := dt.File(t, toQcow2(t, raw))
	dt.Run(t, "", "qemu-io", "-f", "qcow2", "-c", "write -z 64k 128k", path)
	clear(raw[64<<10 : 192<<10])
	wantWritten(t, writer(), argsFor(t, dt.Read(t, path)), raw)
}

func TestQcow2LargerThanMemory(t *testing.T) {
	raw, w := content(), writer()
	w.Memory = 1000
	have := wantWritten(t, w, argsFor(t, toQcow2(t, raw)), raw)
	if bytes.Contains(have, []byte("QFI\xfb")) {
		t.Error("the staged file remains on the disk")
	}
}

func TestFailuresLeaveTheDiskUntouchedOrUnbootable(t *testing.T) {
	raw := content()
	qcow := toQcow2(t, raw)
	changed := func(off int, b byte) []byte {
		data := bytes.Clone(qcow)
		data[off] = b
		return data
	}
	closed := httptest.NewServer(nil)
	closed.Close()
	type args = agentproto.WriteImageArgs
	from := func(h http.HandlerFunc) func(*args, *Writer) {
		return func(a *args, _ *Writer) { a.Image.URLs = []string{serveWith(t, h)} }
	}
	wrongSum := func(a *args, _ *Writer) { a.Image.Checksum = strings.Repeat("0", 64) }
	for _, c := range []struct {
		want  string
		image []byte
		spoil func(*args, *Writer)
	}{
		{"checksum mismatch", raw, wrongSum},
		{"checksum mismatch", qcow, wrongSum},
		{"no checksum", raw, func(a *args, _ *Writer) { a.Image.Checksum = "" }},
		{"MD5", raw, func(a *args, _ *Writer) { a.Image.Checksum = fmt.Sprintf("%x", md5.Sum(raw)) }},
		{"not supported", raw, func(a *args, _ *Writer) { a.Image.HashAlgo, a.Image.HashValue = "crc32", "00" }},
		{"no usable checksum", raw, func(a *args, _ *Writer) { a.Image.Checksum = serve(t, []byte(a.Image.Checksum+"  other.img")) }},
		{"unreachable: HTTP 404", raw, from(http.NotFound)},
		{"unreachable", raw, func(a *args, _ *Writer) { a.Image.URLs = []string{closed.URL + "/i?signature=hush"} }},
		{"not a valid http", raw, func(a *args, _ *Writer) { a.Image.URLs = []string{"file:///image?hush"} }},
		{"malformed URL", raw, from(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/%zz?hush")
			w.WriteHeader(http.StatusFound)
		})},
		{"cut short", raw, from(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(len(raw)))
			_, _ = w.Write(raw[:3*disk.MiB])
		})},
		{"stopped sending", raw, func(a *args, w *Writer) {
			w.IdleTimeout = 20 * time.Millisecond
			from(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })(a, w)
		}},
		{"too large", make([]byte, diskSize+1), nil},
		{"too large: it does not fit", raw, from(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, diskSize+1)) })},
		{"too large", toQcow2(t, make([]byte, 2*diskSize)), nil},
		{"too large to stage", toQcow2(t, make([]byte, diskSize)), func(_ *args, w *Writer) { w.Memory = 1000 }},
		{"backing file", changed(15, 200), nil},
		{"external data file", changed(79, 4), nil},
		{"encrypted", changed(35, 1), nil},
		{"damaged", qcow[:len(qcow)/2], nil},
		{"vmdk", append([]byte("KDMV"), raw...), nil},
		{"is empty", nil, nil},
		{"declared as", qcow, func(a *args, _ *Writer) { a.Image.DiskFormat = "raw" }},
		{"permits only", qcow, func(_ *args, w *Writer) { w.Formats = []string{"raw"} }},
		{"config drive: cannot download", raw, func(a *args, _ *Writer) { a.ConfigDrive = serveWith(t, http.NotFound) }},
		{"config drive: it is not gzipped", raw, func(a *args, _ *Writer) { a.ConfigDrive = "hush hush" }},
		{"no partition table", raw, func(a *args, _ *Writer) { a.ConfigDrive = pack(fatDrive(t)) }},
	} {
		t.Run(c.want, func(t *testing.T) {
			a, w := argsFor(t, c.image), writer()
			if c.spoil != nil {
				c.spoil(&a, &w)
			}
			path, err := deploy(t, w, a)
			dt.WantError(t, err, c.want)
			have := dt.Read(t, path)
			switch late := slices.Contains([]string{"checksum mismatch", "cut short", "too large: it does not fit", "damaged", "no partition table"}, c.want); {
			case strings.Contains(err.Error(), "hush"):
				t.Errorf("a secret is shown: %v", err)
			case late && (!disk.IsZero(have[:disk.MiB]) || !disk.IsZero(have[diskSize-disk.MiB:])):
				t.Errorf("a table remains after: %v", err)
			case !late && !bytes.Equal(have, dt.Read(t, dt.Used(t, diskSize))):
				t.Errorf("the disk was changed after: %v", err)
			}
		})
	}
}

func TestRetriesAndMirrors(t *testing.T) {
	raw := content()
	args, good := argsFor(t, raw), serve(t, raw)
	var calls atomic.Int32
	args.Image.URLs = []string{serveWith(t, http.NotFound), serveWith(t, func(w http.ResponseWriter, r *http.Request) {
		switch calls.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			_, _ = w.Write(bytes.Repeat([]byte{7}, imageSize))
		default:
			http.Redirect(w, r, good, http.StatusFound)
		}
	})}
	wantWritten(t, writer(), args, raw)
}

func TestChecksumForms(t *testing.T) {
	raw, w := []byte("a very small image"), writer()
	w.AllowMD5 = true
	long := fmt.Sprintf("%X", sha512.Sum512(raw))
	for _, info := range []agentproto.ImageInfo{
		{Checksum: long},
		{Checksum: fmt.Sprintf("%x", md5.Sum(raw))},
		{Checksum: "ignored", HashAlgo: "SHA3-256", HashValue: fmt.Sprintf("%x", sha3.Sum256(raw))},
		{Checksum: serve(t, []byte("# sums\n"+long+"\n"))},
		{Checksum: serve(t, []byte(long+" *image.img\r\n"))},
	} {
		info.URLs = []string{serve(t, raw)}
		wantWritten(t, w, agentproto.WriteImageArgs{Image: info}, raw)
	}
}

func fatDrive(t testing.TB) []byte {
	path := dt.Blank(t, disk.MiB)
	dt.Run(t, "", "mkfs.vfat", "-n", "config-2", path)
	return dt.Read(t, path)
}

func pack(drive []byte) string {
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	_, _ = zip.Write(drive)
	zip.Close()
	return base64.StdEncoding.EncodeToString(out.Bytes())
}

func TestConfigDrive(t *testing.T) {
	iso := dt.File(t, nil)
	dt.Run(t, "", "xorriso", "-as", "mkisofs", "-R", "-V", "config-2", "-o", iso, dt.File(t, []byte("user data")))
	for label, source := range map[string]string{"gpt": pack(dt.Read(t, iso)), "dos": serve(t, []byte(pack(fatDrive(t))))} {
		image := dt.Blank(t, 8*disk.MiB)
		dt.Run(t, "label: "+label+"\n,4M\n", "sfdisk", "-q", image)
		args := argsFor(t, dt.Read(t, image))
		args.ConfigDrive = source
		path, err := deploy(t, writer(), args)
		dt.Must(t, err)
		// Deploying the result again reuses its partition.
		args.Image = argsFor(t, dt.Read(t, path)).Image
		path, err = deploy(t, writer(), args)
		dt.Must(t, err)
		starts := strings.Fields(dt.Run(t, "", "sfdisk", "-q", "-l", "-o", "Start", path))
		if len(starts) != 3 {
			t.Fatalf("%s: sfdisk lists %q", label, starts)
		}
		sector, err := strconv.Atoi(starts[2])
		dt.Must(t, err)
		if out := dt.Run(t, "", "blkid", "-p", "-O", strconv.Itoa(sector*512), path); !strings.Contains(out, `LABEL="config-2"`) {
			t.Errorf("%s: blkid says %s", label, out)
		}
	}
	_, err := unpackConfigDrive([]byte(pack(make([]byte, disk.MaxConfigDrive+1))))
	dt.WantError(t, err, "too large")
}

func TestFindDigestTakesOnlyTheExactName(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		name := rapid.StringMatching(`[a-z][a-z0-9._()-]{0,12}`).Draw(r, "name")
		want, other := rapid.StringMatching(`[0-9a-f]{64}`).Draw(r, "digest"), strings.Repeat("e", 128)
		form := rapid.SampledFrom([]string{"%s  %s", "%s *%s", "%s ./%s", "SHA256 (%[2]s) = %[1]s"}).Draw(r, "form")
		decoys := []string{fmt.Sprintf(form, other, name+".sig"), fmt.Sprintf(form, other, "x"+name), "# " + fmt.Sprintf(form, other, name), other}
		if got, err := findDigest(strings.Join(decoys, "\n"), name, ""); err == nil {
			r.Fatalf("took %s", got)
		}
		lines := rapid.Permutation(append(decoys, fmt.Sprintf(form, want, name))).Draw(r, "lines")
		if got, err := findDigest(strings.Join(lines, "\n"), name, ""); got != want {
			r.Fatalf("got %q, %v", got, err)
		}
	})
}

func FuzzFindDigest(f *testing.F) {
	f.Add("SHA256 (a) = "+strings.Repeat("0", 64), "a")
	f.Fuzz(func(t *testing.T, file, name string) {
		if got, err := findDigest(file, name, ""); err == nil && (len(got) < 32 || !strings.Contains(file, got)) {
			t.Errorf("made up %q", got)
		}
	})
}

type counter struct{ n int64 }

func (c *counter) data(p []byte) error { return c.zeros(int64(len(p))) }
func (c *counter) zeros(n int64) error { c.n += n; return nil }

// checkQcow2 holds for any bytes: an image is refused, or expands to the size it declares.
func checkQcow2(t rapid.TB, file []byte) {
	q, err := parseQcow2(file)
	if err != nil || q.size > diskSize {
		return
	}
	var out counter
	if q.expand(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), &out) == nil && out.n != q.size {
		t.Fatalf("expanded to %d bytes of %d", out.n, q.size)
	}
}

func smallQcow2(t testing.TB, compression string) []byte {
	return toQcow2(t, bytes.Repeat([]byte("ab"), 2048), "-c", "-o", "cluster_size=512,compression_type="+compression)
}

func TestDamagedQcow2(t *testing.T) {
	seeds := [][]byte{smallQcow2(t, "zlib"), smallQcow2(t, "zstd")}
	rapid.Check(t, func(r *rapid.T) {
		file := bytes.Clone(seeds[rapid.IntRange(0, 1).Draw(r, "seed")])
		for at, b := range rapid.MapOfN(rapid.IntRange(0, len(file)-1), rapid.Byte(), 0, 8).Draw(r, "damage") {
			file[at] = b
		}
		checkQcow2(r, file)
	})
}

func FuzzQcow2(f *testing.F) {
	f.Add(smallQcow2(f, "zlib"))
	f.Add(smallQcow2(f, "zstd"))
	f.Fuzz(func(t *testing.T, file []byte) { checkQcow2(t, file) })
}

func TestAuthorizationStaysWithItsHost(t *testing.T) {
	raw := content()
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "" {
			t.Errorf("the storage got %q", got)
		}
		_, _ = w.Write(raw)
	}))
	defer storage.Close()
	args := argsFor(t, raw)
	args.Image.Authorization = []byte("Bearer hush")
	args.Image.URLs[0] = serveWith(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer hush" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.Redirect(w, r, storage.URL, http.StatusTemporaryRedirect)
	})
	wantWritten(t, writer(), args, raw)
}
