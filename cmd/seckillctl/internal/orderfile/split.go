package orderfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxOrderBytes = 1 << 20 // the largest order takes about 25 KiB, fully escaped
	maxFrameBytes = 1 << 16 // psql draws its rule as long as the longest order
)

var (
	errNotOrders = errors.New(`want orders as JSON objects, as "seckillctl export SALE" or "seckillctl query SALE DATABASE | CLIENT" writes them`)
	errBadText   = errors.New("it has a broken character; want UTF-8, or UTF-16 with a byte order mark")

	// tableFrame matches what clients print around the rows of Query: a heading, a rule, and a count in any language.
	tableFrame = regexp.MustCompile(`^\s*(` + queryColumn + `|-+|\(\d+ [^()]+\))\s*$`)
	// escapes matches an escaped backslash or surrogate pair, and captures half a surrogate pair that stands alone.
	escapes = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f])|\\\\`)
)

// A splitter cuts a text into its JSON objects, whether they stand one on a line, spread over
// lines, or in an array.
type splitter struct {
	decoder *json.Decoder
	lines   lineReader
	utf16   bool
	inArray bool
}

func newSplitter(r io.Reader) *splitter {
	raw := bufio.NewReader(r)
	first, _ := raw.Peek(1) // the next read meets the error again
	s := &splitter{utf16: len(first) > 0 && first[0] >= 0xFE}
	s.lines.in = bufio.NewReaderSize(transform.NewReader(raw, unicode.BOMOverride(transform.Nop)), maxFrameBytes)
	s.decoder = json.NewDecoder(&s.lines)
	return s
}

// next returns the next object and the line on which it starts, or io.EOF.
func (s *splitter) next() (object json.RawMessage, line int, err error) {
	s.lines.budget = maxOrderBytes
	err = s.passBrackets()
	if err == nil {
		err = s.decoder.Decode(&object)
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF) && s.inArray:
		err = errors.New("it is cut short")
	case errors.As(err, new(*json.SyntaxError)):
		err = fmt.Errorf("%w; %w", err, errNotOrders)
	case err != nil:
	case object[0] != '{':
		err = errNotOrders
	case s.isBroken(object):
		err = errBadText
	}
	return object, s.lines.number - bytes.Count(object, []byte("\n")), err
}

// passBrackets steps into and out of arrays, up to the next value.
func (s *splitter) passBrackets() error {
	for {
		s.decoder.More() // skips white space
		var next [1]byte
		_, _ = s.decoder.Buffered().Read(next[:]) // at the end of the text, Decode says so
		if (next[0] != '[' || s.inArray) && next[0] != ']' {
			return nil
		}
		if _, err := s.decoder.Token(); err != nil {
			return err
		}
		s.inArray = !s.inArray
	}
}

// isBroken finds what a decoder replaces with U+FFFD, which would make up another user. Package json
// would do that to bad UTF-8 and to half a pair, and the decoder of UTF-16 has done it already.
func (s *splitter) isBroken(object []byte) bool {
	for _, escape := range escapes.FindAllSubmatch(object, -1) {
		if escape[1] != nil {
			return true
		}
	}
	return !utf8.Valid(object) || s.utf16 && bytes.ContainsRune(object, utf8.RuneError)
}

// A lineReader gives out no more than one line at a time, so that its number is that of the line
// which a json.Decoder has reached. It leaves out the frame of a table.
type lineReader struct {
	in      *bufio.Reader
	rest    []byte // of the present line
	number  int
	midLine bool // the line is longer than the buffer, and goes on
	budget  int  // bytes that may still be given out for the present object
}

func (r *lineReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		line, err := r.in.ReadSlice('\n')
		if len(line) == 0 {
			return 0, err
		}
		if !r.midLine {
			r.number++
		}
		r.midLine = errors.Is(err, bufio.ErrBufferFull)
		if !tableFrame.Match(line) {
			r.rest = line
		}
	}
	if r.budget <= 0 {
		return 0, errors.New("the order is cut short, or is over 1 MiB long")
	}
	n := copy(p, r.rest)
	r.rest, r.budget = r.rest[n:], r.budget-n
	return n, nil
}
