package bmc

import "github.com/bougou/go-ipmi/pkg/types"

// ipmiSensor is a threshold sensor that reads raw × factor × 10^exponent.
type ipmiSensor struct {
	name string
	// kind and unit are codes from IPMI 2.0 tables 42-3 and 43-15.
	kind, unit  byte
	raw, factor byte
	exponent    int8
}

// ipmiSensors read the same as the Redfish ones. They are numbered from 1.
var ipmiSensors = []ipmiSensor{
	{name: "CPU Temp", kind: 0x01, unit: 1, raw: 42, factor: 1},
	{name: "Fan 1", kind: 0x04, unit: 18, raw: 54, factor: 100},
	{name: "12V", kind: 0x02, unit: 4, raw: 120, factor: 1, exponent: -1},
	{name: "System Power", kind: 0x0b, unit: 6, raw: 90, factor: 2},
}

// record lays out a Full Sensor Record, as in table 43-1.
func (s ipmiSensor) record(number byte) []byte {
	r := make([]byte, 48, 48+len(s.name))
	r[0] = number // record ID
	r[2] = 0x51   // SDR version
	r[3] = 0x01   // record type
	r[4] = byte(cap(r) - 5)
	r[5] = 0x20 // owner: the BMC
	r[7] = number
	r[8], r[9] = 0x07, 1 // entity: the first system board
	r[10] = 0x41         // scanning is on
	r[12] = s.kind
	r[13] = 0x01 // reading type: threshold
	r[21] = s.unit
	r[24] = s.factor
	r[29] = byte(s.exponent) << 4
	r[34] = 0xff                     // largest reading
	r[47] = 0xc0 | byte(len(s.name)) // the name is 8-bit text
	return append(r, s.name...)
}

func sensorReading(request []byte) ([]byte, types.CompletionCode) {
	if len(request) != 1 {
		return nil, codeBadLength
	}
	number := int(request[0])
	if number < 1 || number > len(ipmiSensors) {
		return nil, codeNotPresent
	}
	const scanning, noThresholdCrossed = 0xc0, 0xc0
	return []byte{ipmiSensors[number-1].raw, scanning, noThresholdCrossed}, codeOK
}
