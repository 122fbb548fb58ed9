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
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/sys/porttest"
)

const (
	imageSize = 12*disk.MiB + 512
	diskSize  = 16 * disk.MiB
)

func writer() Writer {
	return Writer{Client: &http.Client{}, IdleTimeout: time.Minute, Log: slog.New(slog.DiscardHandler)}
}

// content has noise, text, and zero ranges that no wipe of signatures covers.
func content() []byte {
	data := make([]byte, imageSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data[512 : disk.MiB+70000])
	copy(data[9*disk.MiB+100:], strings.Repeat("compressible ", 20000))
	copy(data[446:], "\x00\x00\x00\x00\x83\x00\x00\x00\x00\x08\x00\x00\x00\x50\x00\x00") // a partition of 10 MiB
	copy(data[510:], "\x55\xaa")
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
	return strings.Replace(s.URL, "://", "://user:hush@", 1) + "/" + strings.Repeat("HUSH", 7) + "/image.img?signature=hush"
}

func serve(t *testing.T, data []byte) string {
	return serveWith(t, func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	})
}

func argsFor(t *testing.T, image []byte) proto.WriteImageArgs {
	return proto.WriteImageArgs{Image: proto.ImageInfo{URLs: []string{serve(t, image)}, Checksum: fmt.Sprintf("%x", sha256.Sum256(image))}}
}

func deploy(t *testing.T, w Writer, args proto.WriteImageArgs) (path string, err error) {
	path = dt.Used(t, diskSize)
	_, err = deployTo(t, w, path, args)
	return path, err
}

func deployTo(t *testing.T, w Writer, path string, args proto.WriteImageArgs) (Result, error) {
	w.Guard = disk.Guard{Named: []string{path}}
	return w.Write(t.Context(), path, args)
}

func untouched(content []byte) bool {
	return bytes.HasPrefix(content, []byte(dt.Secret)) && bytes.Equal(content[len(dt.Secret):], content[:diskSize-len(dt.Secret)])
}

func wantWritten(t *testing.T, w Writer, args proto.WriteImageArgs, want []byte) []byte {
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
	t.Parallel()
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
	t.Parallel()
	raw := content()
	path := dt.File(t, toQcow2(t, raw))
	dt.Run(t, "", "qemu-io", "-f", "qcow2", "-c", "write -z 64k 128k", path)
	clear(raw[64<<10 : 192<<10])
	wantWritten(t, writer(), argsFor(t, dt.Read(t, path)), raw)
}

func TestFailuresLeaveTheDiskUntouchedOrUnbootable(t *testing.T) {
	t.Parallel()
	raw := dt.Image(content()[:3*disk.MiB])
	qcow := toQcow2(t, raw)
	changed := func(off int, b byte) []byte {
		data := bytes.Clone(qcow)
		data[off] = b
		return data
	}
	closed := fmt.Sprint("http://127.0.0.1:", porttest.Free(t))
	type args = proto.WriteImageArgs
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
		{"unreachable", raw, func(a *args, _ *Writer) { a.Image.URLs = []string{closed + "/i?signature=hush"} }},
		{"not a valid http", raw, func(a *args, _ *Writer) { a.Image.URLs = []string{"file:///image?hush"} }},
		{"malformed URL", raw, from(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/%zz?hush")
			w.WriteHeader(http.StatusFound)
		})},
		{"cut short", raw, from(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(len(raw)))
			_, _ = w.Write(raw[:2*disk.MiB])
		})},
		{"stopped sending", raw, func(a *args, w *Writer) {
			w.IdleTimeout = 20 * time.Millisecond
			from(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })(a, w)
		}},
		{"too large", make([]byte, diskSize+1), nil},
		{"too large: it does not fit", raw, from(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, diskSize+1)) })},
		{"too large", toQcow2(t, make([]byte, diskSize+512)), nil},
		{"gzip compression is damaged", squeeze(t, raw, "gzip")[:disk.MiB+50000], nil},
		{"xz compression is damaged", squeeze(t, raw, "xz", "-0")[:disk.MiB+50000], nil},
		{"zstd compression is damaged", squeeze(t, raw, "zstd")[:disk.MiB+60000], nil},
		{"checksum mismatch", squeeze(t, qcow, "zstd"), wrongSum},
		{"checksum mismatch", qcow[:len(qcow)/2], wrongSum},
		{"too large: it does not fit", squeeze(t, make([]byte, diskSize+1), "zstd"), nil},
		{"smaller window", squeeze(t, raw[:100], "xz", "--lzma2=dict=96MiB,mf=hc3,mode=fast"), nil},
		{"smaller window", squeeze(t, raw[:1<<18], "zstd", "--long=27"), nil},
		{"format is gzip", squeeze(t, squeeze(t, raw[:100], "gzip"), "gzip"), nil},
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
		{"no partition table", raw[1024:], nil},
		{"labelled config-2", raw, func(a *args, _ *Writer) { a.ConfigDrive = pack(raw[:4096]) }},
	} {
		t.Run(c.want, func(t *testing.T) {
			a, w := argsFor(t, c.image), writer()
			if c.spoil != nil {
				c.spoil(&a, &w)
			}
			path, err := deploy(t, w, a)
			dt.WantError(t, err, c.want)
			have := dt.Read(t, path)
			switch late := strings.Contains(c.want, "damaged") || slices.Contains([]string{"checksum mismatch", "cut short", "too large: it does not fit", "no partition table"}, c.want); {
			case strings.Contains(strings.ToLower(err.Error()), "hush"):
				t.Errorf("a secret is shown: %v", err)
			case late && (!disk.IsZero(have[:disk.MiB]) || !disk.IsZero(have[diskSize-disk.MiB:])):
				t.Errorf("a table remains after: %v", err)
			case !late && !untouched(have):
				t.Errorf("the disk was changed after: %v", err)
			}
		})
	}
}

func TestRetriesAndMirrors(t *testing.T) {
	t.Parallel()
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
	t.Parallel()
	raw, w := dt.Image([]byte("a very small image")), writer()
	w.AllowMD5 = true
	long := fmt.Sprintf("%X", sha512.Sum512(raw))
	for _, info := range []proto.ImageInfo{
		{Checksum: long},
		{Checksum: fmt.Sprintf("%x", md5.Sum(raw))},
		{Checksum: "ignored", HashAlgo: "SHA3-256", HashValue: fmt.Sprintf("%x", sha3.Sum256(raw))},
		{Checksum: serve(t, []byte("# sums\n"+long+"\n"))},
		{Checksum: serve(t, []byte("\ufeff"+long+" *image.img\r\n"))},
		{Checksum: serve(t, []byte("\xff\xfe"+strings.Join(strings.Split(long+"  image.img\r\n", ""), "\x00")+"\x00"))},
		{HashAlgo: "sha3_256", HashValue: serve(t, fmt.Appendf(nil, "SHA3-256 (image.img) = %x\n", sha3.Sum256(raw)))},
	} {
		info.URLs = []string{serve(t, raw)}
		wantWritten(t, w, proto.WriteImageArgs{Image: info}, raw)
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
	t.Parallel()
	iso := dt.File(t, nil)
	dt.Run(t, "", "xorriso", "-as", "mkisofs", "-R", "-V", "config-2", "-o", iso, dt.File(t, []byte("user data")))
	for label, source := range map[string]string{"gpt": pack(dt.Read(t, iso)), "dos": serve(t, []byte(pack(fatDrive(t))))} {
		image := dt.Blank(t, 6*disk.MiB)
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
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		name := rapid.StringMatching(`[a-z][a-z0-9._()-]{0,12}`).Draw(r, "name")
		want, other := rapid.StringMatching(`[0-9a-f]{64}`).Draw(r, "digest"), strings.Repeat("e", 128)
		form := rapid.SampledFrom([]string{"%s  %s", "%s *%s", "%s ./%s", "SHA256 (%[2]s) = %[1]s"}).Draw(r, "form")
		decoys := []string{fmt.Sprintf(form, other, name+".sig"), fmt.Sprintf(form, other, "x"+name), "# " + fmt.Sprintf(form, other, name), other}
		if got, err := FindDigest(strings.Join(decoys, "\n"), name, ""); err == nil {
			r.Fatalf("took %s", got)
		}
		lines := rapid.Permutation(append(decoys, fmt.Sprintf(form, want, name))).Draw(r, "lines")
		if got, err := FindDigest(strings.Join(lines, "\n"), name, ""); got != want {
			r.Fatalf("got %q, %v", got, err)
		}
	})
}

func FuzzFindDigest(f *testing.F) {
	f.Add("SHA256 (a) = "+strings.Repeat("0", 64), "a")
	f.Fuzz(func(t *testing.T, file, name string) {
		if got, err := FindDigest(file, name, ""); err == nil && (len(got) < 32 || !strings.Contains(plainText(file), got)) {
			t.Errorf("made up %q", got)
		}
	})
}

func TestAuthorizationStaysWithItsHost(t *testing.T) {
	t.Parallel()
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

// squeeze compresses with the real tool, from a pipe so that it knows no size.
func squeeze(t testing.TB, data []byte, tool string, options ...string) []byte {
	cmd := exec.Command(tool, append([]string{"-c"}, options...)...)
	cmd.Stdin = bytes.NewReader(data)
	packed, err := cmd.Output()
	dt.Must(t, err)
	return packed
}

func TestCompressedStreams(t *testing.T) {
	t.Parallel()
	raw := dt.Image(content()[disk.MiB : 3*disk.MiB])
	qcow := toQcow2(t, raw)
	for _, command := range [][]string{{"gzip", "-1"}, {"xz", "-0"}, {"xz", "-0", "-T2", "--block-size=1MiB"}, {"zstd"}} {
		t.Run(strings.Join(command, " "), func(t *testing.T) {
			in := func(data []byte) []byte { return squeeze(t, data, command[0], command[1:]...) }
			// The tools write files in several parts, and read them as one.
			wantWritten(t, writer(), argsFor(t, append(in(raw[:5000]), in(raw[5000:])...)), raw)
			args := argsFor(t, in(qcow))
			args.Image.DiskFormat = "qcow2"
			wantWritten(t, writer(), args, raw)
		})
	}
}

func FuzzXZWindow(f *testing.F) {
	f.Add(squeeze(f, []byte("image"), "xz", "-0"))
	f.Fuzz(func(t *testing.T, head []byte) {
		if window := xzWindow(head); window != 0 && (window < 4096 || window > 4<<30) {
			t.Errorf("a window of %d bytes", window)
		}
	})
}

// Nothing is cached, so an old URL always gives what is there now.
func TestNewContentAtAnOldURL(t *testing.T) {
	t.Parallel()
	var image atomic.Pointer[[]byte]
	var sum atomic.Pointer[string]
	location := serveWith(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Cache-Control") != "max-age=0" {
			t.Error("a proxy is not told to revalidate its copy")
		}
		if w.Header().Set("Cache-Control", "no-store"); r.URL.Query().Has("sums") {
			fmt.Fprintf(w, "%s  image.img\n", *sum.Load())
		} else {
			_, _ = w.Write(*image.Load())
		}
	}) + strings.Repeat("&signed=a/b", 500)
	for _, mark := range []string{"first", "second"} {
		raw := content()
		copy(raw[5*disk.MiB:], mark)
		image.Store(&raw)
		sum.Store(new(fmt.Sprintf("%x", sha256.Sum256(raw))))
		wantWritten(t, writer(), proto.WriteImageArgs{Image: proto.ImageInfo{URLs: []string{location}, Checksum: location + "&sums"}}, raw)
	}
}

func TestOnlyTheDownloadIsTriedAgain(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	args := argsFor(t, nil)
	args.Image.URLs[0] = serveWith(t, func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		_, _ = w.Write(make([]byte, diskSize+1))
	})
	_, err := deploy(t, writer(), args)
	if dt.WantError(t, err, "does not fit"); calls.Load() != 1 {
		t.Errorf("a full disk was tried %d times", calls.Load())
	}
}

func TestNothingCanBootBeforeTheChecksumIsKnown(t *testing.T) {
	t.Parallel()
	raw, path := content(), dt.Used(t, diskSize)
	for _, image := range [][]byte{raw, toQcow2(t, raw)} {
		args := argsFor(t, image)
		args.Image.URLs[0] = serveWith(t, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(image)
			w.(http.Flusher).Flush()
			// All but the end of the stream has been sent.
			have := dt.Read(t, path)
			for deadline := time.Now().Add(time.Minute); !disk.IsZero(have[:512]) && time.Now().Before(deadline); have = dt.Read(t, path) {
				time.Sleep(time.Millisecond)
			}
			if time.Sleep(20 * time.Millisecond); !disk.IsZero(dt.Read(t, path)[:headSize]) {
				t.Error("the disk has a partition table")
			}
		})
		_, err := deployTo(t, writer(), path, args)
		dt.Must(t, err)
	}
}
