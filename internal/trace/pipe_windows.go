package trace

import "errors"

func makePipe(string) error { return errors.New("winnow cannot trace tests on Windows") }
