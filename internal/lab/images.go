package lab

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

const imagePort = 8080

// An Image is a file on the image server.
type Image struct {
	URL string
	// Checksum is the SHA-256 in hexadecimal.
	Checksum string
}

// An ImageServer serves disk images over HTTP on a lab network.
type ImageServer struct {
	address netip.AddrPort
	mux     *http.ServeMux
	server  *http.Server
	stall   atomic.Pointer[Stall]
}

// StartImageServer starts a server that has no images yet.
func StartImageServer(network *Network) (*ImageServer, error) {
	s := &ImageServer{address: netip.AddrPortFrom(network.Address, imagePort), mux: http.NewServeMux()}
	listener, err := net.Listen("tcp", s.address.String())
	if err != nil {
		return nil, err
	}
	s.server = &http.Server{Handler: s.mux, ReadHeaderTimeout: time.Minute}
	go s.server.Serve(listener) //nolint:errcheck // It ends only with Close.
	return s, nil
}

// URL is where the server has, or would have, an image of that name.
func (s *ImageServer) URL(name string) string { return "http://" + s.address.String() + "/" + name }

// Add serves the file at path under its base name, which must be new.
func (s *ImageServer) Add(path string) (Image, error) {
	file, err := os.Open(path)
	if err != nil {
		return Image{}, err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	if err != nil {
		return Image{}, err
	}
	name := filepath.Base(path)
	s.mux.HandleFunc("GET /"+name, func(w http.ResponseWriter, r *http.Request) {
		if stall := s.stall.Load(); stall != nil && r.Method == http.MethodGet && s.fromMachine(r) {
			stall.downloads.Add(1)
			w = &stallingWriter{ResponseWriter: w, stall: stall, left: size / 2, gone: r.Context().Done()}
		}
		http.ServeFile(w, r, path)
	})
	return Image{URL: s.URL(name), Checksum: hex.EncodeToString(hash.Sum(nil))}, nil
}

// fromMachine tells a machine's request from one that Ingot's server makes.
func (s *ImageServer) fromMachine(r *http.Request) bool {
	remote, err := netip.ParseAddrPort(r.RemoteAddr)
	return err == nil && remote.Addr() != s.address.Addr()
}

// Stall makes downloads by machines stop halfway until they are released.
func (s *ImageServer) Stall() *Stall {
	stall := &Stall{released: make(chan struct{})}
	s.stall.Store(stall)
	return stall
}

// Close stops the server and cuts its downloads.
func (s *ImageServer) Close() error { return s.server.Close() }

// A Stall holds downloads halfway.
type Stall struct {
	reached   atomic.Bool
	downloads atomic.Int32
	release   sync.Once
	released  chan struct{}
}

// Reached reports whether a download has come to the halfway point.
func (s *Stall) Reached() bool { return s.reached.Load() }

// Downloads counts the downloads that machines have begun since the stall was set.
func (s *Stall) Downloads() int { return int(s.downloads.Load()) }

// Release lets the held downloads, and all later ones, run to their end.
func (s *Stall) Release() { s.release.Do(func() { close(s.released) }) }

type stallingWriter struct {
	http.ResponseWriter
	stall *Stall
	left  int64
	gone  <-chan struct{}
}

func (w *stallingWriter) Write(p []byte) (int, error) {
	if w.left <= 0 {
		w.stall.reached.Store(true)
		select {
		case <-w.stall.released:
		case <-w.gone:
			return 0, net.ErrClosed
		}
	}
	w.left -= int64(len(p))
	return w.ResponseWriter.Write(p)
}
