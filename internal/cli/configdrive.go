package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"strings"
)

// maxConfigDrive is the largest file for --config-drive, in bytes.
const maxConfigDrive = 64 << 20

// readConfigDrive turns the value of --config-drive into what the API takes.
func readConfigDrive(value string, stdin io.Reader) (json.RawMessage, error) {
	if strings.HasPrefix(value, "http://") || strings.HasPrefix(value, "https://") {
		return json.Marshal(value)
	}
	data, err := readArgument(value, stdin, maxConfigDrive)
	if err != nil {
		return nil, usagef("--config-drive: %w", err)
	}
	drive, err := parseConfigDrive(data)
	if err != nil {
		return nil, usagef("--config-drive: %w", err)
	}
	return drive, nil
}

// parseConfigDrive takes a description in JSON or YAML, or an image: plain,
// gzipped, or gzipped and in base64.
func parseConfigDrive(data []byte) (json.RawMessage, error) {
	const isoMagicAt = 0x8001
	if isGzip(data) {
		return json.Marshal(data) // Bytes become base64.
	}
	if len(data) > isoMagicAt && bytes.HasPrefix(data[isoMagicAt-1:], []byte("\x01CD001")) {
		var packed bytes.Buffer
		zipper := gzip.NewWriter(&packed)
		_, err := zipper.Write(data)
		if err := errors.Join(err, zipper.Close()); err != nil {
			return nil, err
		}
		return json.Marshal(packed.Bytes())
	}
	text, err := cleanText(data)
	if err != nil {
		return nil, err
	}
	if packed, err := base64.StdEncoding.DecodeString(string(text)); err == nil && isGzip(packed) {
		return json.Marshal(packed)
	}
	document, err := toJSON(text)
	if err == nil && document[0] != '{' {
		err = errors.New("expected an object with meta_data, user_data, network_data or vendor_data, an ISO image or an http(s) URL")
	}
	return document, err
}

func isGzip(data []byte) bool { return bytes.HasPrefix(data, []byte{0x1f, 0x8b}) }
