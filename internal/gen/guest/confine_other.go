//go:build go1.26 && !(linux && (amd64 || arm64))

package guest

func confine() {}
