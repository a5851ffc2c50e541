# Go knows what has changed, so the module is always built.
.PHONY: @NAME@.wasm test

# Go cannot write the section in which a module declares its hooks, so the package, run natively, adds it.
@NAME@.wasm:
	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -trimpath -buildvcs=false -ldflags='-s -w' -o .bare.wasm .
	go run -buildvcs=false . .bare.wasm $@

test:
	go test ./...
