package run

import "errors"

// maxCauses is far more than any error has that does not wrap itself.
const maxCauses = 100_000

// tameError stands for an error of the host's. It has no Unwrap, which would hand that error to code
// that is not under guard.
type tameError struct {
	text     string
	original error
}

// tame tries each of err's methods, so that one which panics does so while it can be reported.
func tame(err error) error {
	tamed := &tameError{text: err.Error(), original: err}
	if !ends(err) {
		return errors.New(tamed.text)
	}
	_, _ = errors.Is(err, tamed), errors.As(err, new(*tameError))
	return tamed
}

// ends reports whether errors.Is would come to the end of err's causes.
func ends(err error) bool {
	pending := []error{err}
	for range maxCauses {
		if len(pending) == 0 {
			return true
		}
		err, pending = pending[0], pending[1:]
		switch wrapper := err.(type) { //nolint:errorlint // this is the walk
		case interface{ Unwrap() error }:
			pending = append(pending, wrapper.Unwrap())
		case interface{ Unwrap() []error }:
			pending = append(pending, wrapper.Unwrap()...)
		}
	}
	return false
}

func (e *tameError) Error() string { return e.text }

func (e *tameError) Is(target error) bool {
	defer func() { _ = recover() }()
	return errors.Is(e.original, target)
}

func (e *tameError) As(target any) bool {
	defer func() { _ = recover() }()
	return errors.As(e.original, target)
}

// Original returns the host's own error for one that a Guard returned, to hand back to the host.
func Original(err error) error {
	if tamed, ok := err.(*tameError); ok { //nolint:errorlint // a wrapper around it has more to say
		return tamed.original
	}
	return err
}
