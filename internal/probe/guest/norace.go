//go:build go1.26 && !race

package guest

func hideSync() {}

func showSync() {}
