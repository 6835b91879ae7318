// The complex arithmetic that the teacher-student limit needs.

export class Complex {
  /**
   * @param {number} re
   * @param {number} im
   */
  constructor(re, im = 0) {
    this.re = re;
    this.im = im;
  }

  /**
   * @param {number} radius
   * @param {number} angle
   */
  static polar(radius, angle) {
    return new Complex(radius * Math.cos(angle), radius * Math.sin(angle));
  }

  /** @param {Complex | number} z */
  plus(z) {
    if (typeof z === "number") return new Complex(this.re + z, this.im);
    return new Complex(this.re + z.re, this.im + z.im);
  }

  /** @param {Complex | number} z */
  times(z) {
    if (typeof z === "number") return new Complex(this.re * z, this.im * z);
    return new Complex(this.re * z.re - this.im * z.im, this.re * z.im + this.im * z.re);
  }

  /** @param {Complex} z */
  over(z) {
    return this.times(z.conjugate()).times(1 / (z.re * z.re + z.im * z.im));
  }

  conjugate() {
    return new Complex(this.re, -this.im);
  }
}
