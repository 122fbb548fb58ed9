package serial

import (
	"fmt"
	"net"
	"testing"
)

func FuzzParseRanges(f *testing.F) {
	for _, seed := range []string{"10000:20000", "5-6", "0:1", "2:1", "1:65536", ":", "7"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if ranges, err := parseRanges([]string{text}); err == nil && (ranges[0].first < 1 || ranges[0].last < ranges[0].first || ranges[0].last > 65535) {
			t.Fatalf("%q gave %v", text, ranges)
		}
	})
}

func TestAFullRangeIsAnError(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	ranges, err := parseRanges([]string{fmt.Sprintf("%d:%[1]d", taken.Addr().(*net.TCPAddr).Port)})
	if err != nil {
		t.Fatal(err)
	}
	if listener, err := ranges.listen("127.0.0.1", 0); err == nil {
		t.Fatalf("it listens on %s", listener.Addr())
	}
}
