package daemon

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"testing"
)

func TestSpoolCountsWhatItDrops(t *testing.T) {
	reader, writer := io.Pipe()
	spool, line := NewSpool(writer, true), append(bytes.Repeat([]byte{' '}, 1000), "{}\n"...)
	const lines = 2 * maxSpooled / 1000
	for range lines { // while nobody reads
		spool.Write(line)
	}
	var passed, told int64
	for in := bufio.NewScanner(reader); passed+told < lines && in.Scan(); {
		var record struct{ Lost int64 }
		if json.Unmarshal(in.Bytes(), &record); record.Lost == 0 {
			passed++
		}
		told += record.Lost
	}
	if told == 0 || told != spool.Lost() || passed+told != lines {
		t.Errorf("%d lines passed; the log tells of %d more, and the metric of %d", passed, told, spool.Lost())
	}
	reader.Close()
	spool.Write(line)
	if spool.Flush(); spool.Lost() != told+1 {
		t.Error("a line for a closed pipe is not counted")
	}
}
