// Draws a video's frame through meshes with WebGL: the result, and left of the divider the original.
const LONG_SIDE = 1280;
const VERTEX = `
  attribute vec2 place, source;
  varying vec2 at;
  void main() { at = source; gl_Position = vec4(place, 0.0, 1.0); }`;
const FRAGMENT = `
  precision highp float;
  uniform sampler2D frame;
  varying vec2 at;
  void main() {
    bool isInside = all(lessThan(abs(at - 0.5), vec2(0.501)));
    gl_FragColor = vec4(isInside ? texture2D(frame, at).rgb : vec3(0.0), 1.0);
  }`;

export class Warp {
  #gl;
  #buffers = {};
  #indexCount = 0;

  // Returns null where the browser has no WebGL.
  static on(canvas) {
    const gl = canvas.getContext("webgl", { alpha: false, antialias: false, depth: false, preserveDrawingBuffer: true });
    return gl && new Warp(gl);
  }

  constructor(gl) {
    this.#gl = gl;
    const program = gl.createProgram();
    for (const [kind, text] of [[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, text);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    gl.linkProgram(program);
    gl.useProgram(program);
    for (const name of ["place", "source"]) {
      gl.bindBuffer(gl.ARRAY_BUFFER, (this.#buffers[name] = gl.createBuffer()));
      gl.enableVertexAttribArray(gl.getAttribLocation(program, name));
      gl.vertexAttribPointer(gl.getAttribLocation(program, name), 2, gl.FLOAT, false, 0, 0);
    }
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
    for (const axis of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, axis, gl.CLAMP_TO_EDGE);
    gl.enable(gl.SCISSOR_TEST);
  }

  // Set the output's size, and the columns and rows of the meshes to come.
  lay(size, [columns, rows]) {
    const gl = this.#gl;
    const scale = Math.min(1, LONG_SIDE / Math.max(...size));
    [gl.canvas.width, gl.canvas.height] = size.map((side) => Math.round(scale * side));
    gl.viewport(0, 0, gl.canvas.width, gl.canvas.height);
    // The outer nodes lie on the centres of the outer pixels, and a little beyond so that those are drawn.
    const [right, top] = size.map((side) => 1 - 0.8 / side);
    const [places, indices] = [[], []];
    for (let row = 0; row < rows; row++) {
      for (let column = 0; column < columns; column++) {
        places.push(right * ((2 * column) / (columns - 1) - 1), top * (1 - (2 * row) / (rows - 1)));
        const node = row * columns + column;
        if (row && column) indices.push(node, node - 1, node - columns, node - 1, node - columns, node - columns - 1);
      }
    }
    gl.bindBuffer(gl.ARRAY_BUFFER, this.#buffers.place);
    gl.bufferData(gl.ARRAY_BUFFER, new Float32Array(places), gl.STATIC_DRAW);
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, new Uint16Array(indices), gl.STATIC_DRAW);
    this.#indexCount = indices.length;
  }

  draw(video, { before, after }, split) {
    const gl = this.#gl;
    const { width, height } = gl.canvas;
    const edge = Math.round(split * width);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, video);
    gl.bindBuffer(gl.ARRAY_BUFFER, this.#buffers.source);
    for (const [mesh, left, right] of [[before, 0, edge], [after, edge, width]]) {
      gl.scissor(left, 0, right - left, height);
      gl.bufferData(gl.ARRAY_BUFFER, mesh, gl.DYNAMIC_DRAW);
      gl.drawElements(gl.TRIANGLES, this.#indexCount, gl.UNSIGNED_SHORT, 0);
    }
  }
}
