<?xml version="1.0" encoding="UTF-8"?>
<Catch2TestRun name="fibonacci" rng-seed="2530866356" xml-format-version="3" catch2-version="3.16.0">
  <TestCase name="Fibonacci" filename="c.cpp" line="4">
    <BenchmarkResults name="small" samples="10" resamples="100" iterations="99" clockResolution="64.318" estimatedDuration="645480">
      <!-- All values in nano seconds -->
      <mean value="222.291" lowerBound="221.331" upperBound="225.347" ci="0.95"/>
      <standardDeviation value="2.47902" lowerBound="0.859275" upperBound="3.89362" ci="0.95"/>
      <outliers variance="0.09" lowMild="0" lowSevere="0" highMild="0" highSevere="1"/>
    </BenchmarkResults>
    <Section name="deep" filename="c.cpp" line="4">
      <BenchmarkResults name="a name that is long enough to be wrapped over two lines" samples="10" resamples="100" iterations="1" clockResolution="64.318" estimatedDuration="765720">
        <!-- All values in nano seconds -->
        <mean value="29188.8" lowerBound="24153.5" upperBound="38993.5" ci="0.95"/>
        <standardDeviation value="13690" lowerBound="1430.86" upperBound="22044.9" ci="0.95"/>
        <outliers variance="0.894247" lowMild="0" lowSevere="0" highMild="0" highSevere="1"/>
      </BenchmarkResults>
      <OverallResults successes="0" failures="0" expectedFailures="0" skipped="false"/>
    </Section>
    <OverallResult success="true" skips="0"/>
  </TestCase>
  <TestCase name="Other" filename="c.cpp" line="5">
    <BenchmarkResults name="small" samples="10" resamples="100" iterations="818" clockResolution="64.318" estimatedDuration="638040">
      <!-- All values in nano seconds -->
      <mean value="19.4229" lowerBound="18.8672" upperBound="20.5238" ci="0.95"/>
      <standardDeviation value="1.15117" lowerBound="0.0264748" upperBound="1.54026" ci="0.95"/>
      <outliers variance="0.182208" lowMild="0" lowSevere="0" highMild="0" highSevere="2"/>
    </BenchmarkResults>
    <OverallResult success="true" skips="0"/>
  </TestCase>
  <OverallResults successes="0" failures="0" expectedFailures="0" skips="0"/>
  <OverallResultsCases successes="2" failures="0" expectedFailures="0" skips="0"/>
</Catch2TestRun>
