// Lists the visible texts whose contrast is below the 4.5 to 1 of WCAG AA.
(() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const known = new Map();
  const luminance = (layers) => {
    if (!known.has(`${layers}`)) {
      for (const color of layers) Object.assign(canvas, { fillStyle: color }).fillRect(0, 0, 1, 1);
      const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => v / 255).map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
      known.set(`${layers}`, 0.2126 * r + 0.7152 * g + 0.0722 * b);
    }
    return known.get(`${layers}`);
  };
  const behind = (element) => (element ? [...behind(element.parentElement), getComputedStyle(element).backgroundColor] : ["white"]);
  const hasText = (element) => [...element.childNodes].some((node) => node instanceof Text && node.data.trim());
  return [...document.querySelectorAll("body *")].filter((element) => hasText(element) && element.checkVisibility()).flatMap((element) => {
    const layers = behind(element);
    const [dark, light] = [luminance(layers), luminance([...layers, getComputedStyle(element).color])].sort((a, b) => a - b);
    const ratio = (light + 0.05) / (dark + 0.05);
    return ratio < 4.5 ? [`${element.textContent.slice(0, 40)}: ${ratio.toFixed(2)}`] : [];
  });
})();
