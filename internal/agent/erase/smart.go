package erase

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/disk"
)

// A Reading is one value of a drive's SMART data, named as by hardware-detect.
type Reading struct{ Name, Value string }

// ReadSMART asks a drive for its health, with commands that only read. A
// drive that has no such data gives none.
func ReadSMART(path string) []Reading {
	device, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer device.Close()
	switch name := filepath.Base(path); {
	case strings.HasPrefix(name, "nvme"):
		return nvmeSMART(nvmeIoctl{device})
	case strings.HasPrefix(name, "sd"):
		if readings := ataSMART(scsiIoctl{device}); readings != nil {
			return readings
		}
		return scsiSMART(scsiIoctl{device})
	}
	return nil
}

// littleEndian writes a number of any width in decimal.
func littleEndian(digits []byte) string {
	reversed := slices.Clone(digits)
	slices.Reverse(reversed)
	return new(big.Int).SetBytes(reversed).String()
}

func nvmeSMART(port nvmePort) []Reading {
	const logHealth, size, zeroCelsius = 0x02, 512, 273
	log := disk.Buffer(size)
	if port.run(nvmeCommand{opcode: opGetLog, namespace: allNamespaces, dword10: logHealth | (size/4-1)<<16}, log) != nil {
		return nil
	}
	counter := func(offset int) string { return littleEndian(log[offset : offset+16]) }
	return []Reading{
		{"critical_warning", fmt.Sprintf("0x%02x", log[0])},
		{"temperature", strconv.Itoa(int(binary.LittleEndian.Uint16(log[1:])) - zeroCelsius)},
		{"temperature_unit", "Celsius"},
		{"available_spare", littleEndian(log[3:4])},
		{"percentage_used", littleEndian(log[5:6])},
		{"power_cycles", counter(112)},
		{"power_on_hours", counter(128)},
		{"unsafe_shutdowns", counter(144)},
		{"media_data_integrity_errors", counter(160)},
		{"error_information_log_entries", counter(176)},
	}
}

// ataAttributes names those on whose meaning the makers agree.
var ataAttributes = map[byte]string{
	1: "Raw_Read_Error_Rate", 3: "Spin_Up_Time", 4: "Start_Stop_Count", 5: "Reallocated_Sector_Ct", 7: "Seek_Error_Rate",
	9: "Power_On_Hours", 10: "Spin_Retry_Count", 12: "Power_Cycle_Count", 184: "End-to-End_Error", 187: "Reported_Uncorrect",
	188: "Command_Timeout", 190: "Airflow_Temperature_Cel", 193: "Load_Cycle_Count", 194: "Temperature_Celsius",
	196: "Reallocated_Event_Count", 197: "Current_Pending_Sector", 198: "Offline_Uncorrectable", 199: "UDMA_CRC_Error_Count",
}

func ataSMART(port scsiPort) (readings []Reading) {
	const command, readData, readThresholds, entries, entrySize = 0xb0, 0xd0, 0xd1, 30, 12
	read := func(feature byte) []byte {
		// The command needs this signature in its address.
		cdb := [16]byte{0: passThrough, 1: pioIn << 1, 2: fromDrive | sectorsCount, 4: feature, 6: 1, 10: 0x4f, 12: 0xc2, 14: command}
		sector := disk.Buffer(ataSector)
		if (&ataDrive{port}).run(scsiRequest{cdb: cdb[:], data: sector, read: true, timeout: ataTimeout}) != nil {
			return nil
		}
		return sector[2:][:entries*entrySize]
	}
	attributes := read(readData)
	if attributes == nil {
		return nil
	}
	thresholds := map[byte]byte{}
	for entry := range slices.Chunk(read(readThresholds), entrySize) {
		thresholds[entry[0]] = entry[1]
	}
	for entry := range slices.Chunk(attributes, entrySize) {
		if id := entry[0]; id != 0 {
			readings = append(readings, describeAttribute(id, entry[3], entry[4], thresholds[id], entry[5:11])...)
		}
	}
	return readings
}

func describeAttribute(id, value, worst, threshold byte, raw []byte) []Reading {
	name, known := ataAttributes[id]
	if !known {
		name = "Unknown_Attribute"
	}
	failed := "NEVER"
	if threshold > 0 && value <= threshold {
		failed = "FAILING_NOW"
	} else if threshold > 0 && worst <= threshold {
		failed = "In_the_past"
	}
	if strings.Contains(name, "Temperature") {
		raw = raw[:1] // The rest holds its extremes.
	}
	prefix := fmt.Sprintf("%s(%d)/", name, id)
	return []Reading{
		{prefix + "value", fmt.Sprintf("%03d", value)}, {prefix + "worst", fmt.Sprintf("%03d", worst)},
		{prefix + "thresh", fmt.Sprintf("%03d", threshold)}, {prefix + "when_failed", failed}, {prefix + "raw", littleEndian(raw)},
	}
}

// scsiSMART reads the log page of informational exceptions.
func scsiSMART(port scsiPort) []Reading {
	const logSense, cumulative, page, size, unknown = 0x4d, 0x40, 0x2f, 12, 0xff
	log := disk.Buffer(size)
	cdb := [10]byte{0: logSense, 2: cumulative | page, 8: size}
	reply, err := port.run(scsiRequest{cdb: cdb[:], data: log, read: true, timeout: ataTimeout})
	if err != nil || reply.err() != nil || log[0]&0x3f != page || log[7] < 2 {
		return nil
	}
	readings := []Reading{{"health", "OK"}}
	if code, qualifier := log[8], log[9]; code != 0 {
		readings[0].Value = fmt.Sprintf("Failure predicted [asc=%x, ascq=%x]", code, qualifier)
	}
	if celsius := log[10]; log[7] > 2 && celsius != unknown {
		readings = append(readings, Reading{"current_drive_temperature", strconv.Itoa(int(celsius))}, Reading{"current_drive_temperature_unit", "C"})
	}
	return readings
}
